-- The most viewed pages.
SELECT url, count(*) AS views
FROM views
GROUP BY url
ORDER BY views DESC, min(id)
LIMIT 10;
