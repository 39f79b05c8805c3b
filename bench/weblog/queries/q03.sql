-- The searches that bring the most visitors.
SELECT search, count(DISTINCT visitor_id) AS visitors
FROM views
WHERE search <> ''
GROUP BY search
ORDER BY visitors DESC, min(id)
LIMIT 10;
