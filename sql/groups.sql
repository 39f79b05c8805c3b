-- Aggregates beyond the five plain ones, and operators that work by groups.
\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT grp, count(DISTINCT word), count(DISTINCT other), sum(DISTINCT small), avg(DISTINCT price) FILTER (WHERE flag),
  bool_and(flag), bool_or(small > 20), min(label) FROM things GROUP BY grp$$);
SELECT verify($$SELECT grp, variance(price), stddev_pop(small), round(corr(double, id)::numeric, 9), regr_count(double, single),
  round(regr_slope(double, small)::numeric, 9) FROM things GROUP BY grp$$);
SELECT verify($$SELECT grp, percentile_cont(0.3) WITHIN GROUP (ORDER BY double), percentile_disc(0.5) WITHIN GROUP (ORDER BY label DESC),
  percentile_disc('{0, 0.25, 1}'::float8[]) WITHIN GROUP (ORDER BY day), mode() WITHIN GROUP (ORDER BY code) FROM things GROUP BY grp ORDER BY grp$$);
SELECT verify_who($$SELECT grp, string_agg(word, ',' ORDER BY id DESC), array_agg(DISTINCT label ORDER BY label), jsonb_agg(id ORDER BY id) FILTER (WHERE flag)
  FROM things GROUP BY grp ORDER BY grp$$);
SELECT verify($$SELECT grp, flag, grouping(grp, flag), count(*), sum(price) FROM things GROUP BY CUBE (grp, flag)$$);
SELECT verify($$SELECT label, count(DISTINCT grp) FROM things WHERE id < 0 GROUP BY ROLLUP (label)$$);
SELECT verify($$SELECT word, code, max(id) FROM things GROUP BY GROUPING SETS ((word), (code), ()) HAVING count(*) > 7$$);
SELECT verify($$SELECT DISTINCT ON (grp) grp, id, other FROM things ORDER BY grp, small DESC, id$$);
SELECT verify($$SELECT grp FROM things ORDER BY grp FETCH FIRST 50 ROWS WITH TIES$$);

SELECT verify($$SELECT word, grp FROM things UNION SELECT name, grp FROM groups$$);
SELECT verify($$SELECT grp FROM things INTERSECT SELECT parent FROM groups$$);
SELECT verify($$SELECT small FROM things INTERSECT ALL SELECT grp FROM things$$);
SELECT verify($$SELECT small FROM things EXCEPT ALL SELECT grp FROM things$$);
SELECT verify($$SELECT count(*) FROM (SELECT id FROM things WHERE flag UNION SELECT grp FROM groups EXCEPT SELECT small FROM things) rest$$);
SELECT verify($$SELECT kind, count(*) FROM (SELECT grp, 'thing ' || word AS kind FROM things WHERE flag UNION ALL SELECT grp, left(name, 3) FROM groups) all_
  JOIN groups USING (grp) GROUP BY kind$$);

SELECT verify($$SELECT flag, count(DISTINCT (grp, label)), count(DISTINCT (free, other, code)) FILTER (WHERE id > 99) FROM things GROUP BY flag$$);
SELECT verify($$SELECT count(DISTINCT (grp, point(id, 0))) FROM things$$);

-- The backend finishes groups whose keys are expressions.
SELECT verify($$SELECT id % 3, sum(id % 3) FROM things GROUP BY 1 HAVING native(count(*) + id % 3) > 100$$);
SELECT verify($$SELECT upper(word) || random() * 0, count(*) FROM things GROUP BY upper(word)$$);
