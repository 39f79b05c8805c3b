-- A page deep in an index of the slow views' titles, which takes a whole sort.
SELECT title, id
FROM views
WHERE load_ms > 5000
ORDER BY title, id
OFFSET (SELECT count(*) / 20 FROM views) LIMIT 10;
