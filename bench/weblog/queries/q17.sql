-- How long the addresses are on each day.
SELECT viewed_at::date AS day, sum(length(url)) AS characters, count(DISTINCT visitor_id) AS visitors
FROM views
GROUP BY 1
ORDER BY 1;
