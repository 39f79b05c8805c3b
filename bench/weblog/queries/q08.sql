-- The first page of an index of titles.
SELECT title, id
FROM views
ORDER BY title, id
LIMIT 50;
