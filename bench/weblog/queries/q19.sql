-- Every 50,000th of the slow views by title, as the headings of an index.
SELECT title, id
FROM (SELECT title, id, row_number() OVER (ORDER BY title, id) AS place
      FROM views
      WHERE load_ms > 5000) AS placed
WHERE place % 50000 = 1
ORDER BY place;
