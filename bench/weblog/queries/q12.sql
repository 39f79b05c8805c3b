-- Each country's first three titles among the slow views.
SELECT country, title, id
FROM (SELECT country, title, id, row_number() OVER (PARTITION BY country ORDER BY title, id) AS place
      FROM views
      WHERE load_ms > 1000) AS numbered
WHERE place <= 3
ORDER BY country, place;
