-- How many different pages and titles were seen in one week.
SELECT count(DISTINCT url) AS pages, count(DISTINCT title) AS titles
FROM views
WHERE viewed_at >= '2025-03-10' AND viewed_at < '2025-03-17';
