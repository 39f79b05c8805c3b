\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT count(*), count(word), sum(small), sum(id), sum(big), sum(free), sum(single),
  sum(double), avg(small), avg(id), avg(big), avg(price), avg(free), avg(single), avg(double) FROM things$$);
SELECT verify($$SELECT grp, min(small), max(big), min(double), max(price), min(day), max(moment),
  min(instant), max(word), min(label), max(label COLLATE "C"), max(code) FROM things GROUP BY grp$$);
SELECT verify($$SELECT flag, code, label, day > '2000-01-01', avg(price) FILTER (WHERE id > 200)
  FROM things GROUP BY 1, 2, 3, 4$$);
SELECT verify($$SELECT word FROM things GROUP BY word$$);

-- No rows give one group without keys, and none with keys, even keys that the planner drops.
SELECT verify($$SELECT count(*), avg(price), max(word) FROM things WHERE small > 100$$);
SELECT verify($$SELECT small, count(*) FROM things WHERE small = 100 GROUP BY small$$);
SELECT verify($$SELECT small, count(*) FROM things WHERE small = 10 GROUP BY small$$);

-- Columns that a primary key determines.
SELECT verify($$SELECT id, code, price + count(*) FROM things GROUP BY id$$);

SELECT verify($$SELECT grp, sum(price) FROM things GROUP BY grp HAVING count(*) > 38 AND max(code) = 'öx'$$);

-- The backend divides, and finishes whatever else the device cannot, above a sort and a limit too.
SELECT verify($$SELECT grp, round(avg(price), 1), sum(price) / sum(id), 'n=' || count(*)
  FROM things GROUP BY grp ORDER BY sum(price) DESC LIMIT 3$$);
SELECT verify($$SELECT grp, sum(id) + floor(random()) FROM things GROUP BY grp$$);
SELECT verify($$SELECT grp FROM things GROUP BY grp HAVING avg(price) > 62$$);
SELECT verify($$SELECT grp, avg(price) FROM things GROUP BY grp ORDER BY 2, 1$$);

-- Only the scans of these are offloaded.
SELECT verify($$SELECT count(DISTINCT grp) FROM things$$);
SELECT verify($$SELECT stddev(grp) FROM things$$);
SELECT verify($$SELECT grp, count(*) FROM things GROUP BY ROLLUP (grp)$$);
SELECT verify($$SELECT lower(label), count(*) FROM things GROUP BY 1$$);
