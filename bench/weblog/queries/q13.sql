-- The sites that refer the most views.
SELECT split_part(referrer, '/', 3) AS site, count(*) AS views
FROM views
WHERE referrer IS NOT NULL
GROUP BY 1
ORDER BY views DESC, min(id)
LIMIT 10;
