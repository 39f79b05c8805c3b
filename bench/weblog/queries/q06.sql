-- A search box over the titles.
SELECT id, title
FROM views
WHERE title ILIKE '%кофе%погода%'
ORDER BY load_ms DESC, id
LIMIT 10;
