-- Visitors and views by country.
SELECT country, count(DISTINCT visitor_id) AS visitors, count(*) AS views
FROM views
GROUP BY country
ORDER BY visitors DESC, country;
