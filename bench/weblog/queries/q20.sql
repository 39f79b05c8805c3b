-- How far down the alphabet each country's failed requests lie among all its views.
SELECT country, sum(place) FILTER (WHERE status = 404) AS places
FROM (SELECT country, status, rank() OVER (PARTITION BY country ORDER BY url) AS place
      FROM views) AS placed
GROUP BY country
ORDER BY country;
