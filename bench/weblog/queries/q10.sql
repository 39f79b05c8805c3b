-- Each country's first and last address.
SELECT country, min(url) AS first, max(url) AS last
FROM views
GROUP BY country
ORDER BY country;
