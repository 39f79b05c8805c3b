-- The most common pairs of a country and a search, as labels.
SELECT country || ': ' || lower(search) AS label, count(*) AS views
FROM views
WHERE search <> ''
GROUP BY 1
ORDER BY views DESC, min(id)
LIMIT 10;
