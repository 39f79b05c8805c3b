\pset format unaligned
\pset tuples_only on

-- An aggregate of an aggregate, and a join with one.
SELECT verify($$SELECT n, count(*) FROM (SELECT word, count(*) n FROM things GROUP BY word) counts GROUP BY n$$);
SELECT verify($$SELECT id FROM things JOIN (SELECT grp, max(price) top FROM things GROUP BY grp) tops USING (grp)
  WHERE price = top$$);
SELECT verify($$SELECT id FROM things WHERE word IN (SELECT word FROM things GROUP BY word HAVING sum(price) > 400)$$);
-- Where there is no match, constants and COALESCE are NULL too.
SELECT verify($$SELECT name, one, total FROM groups
  LEFT JOIN (SELECT grp, 1 one, coalesce(sum(free), 0) total FROM things WHERE grp > 2 GROUP BY grp) sums USING (grp)$$);
-- A view's own conditions come first.
CREATE VIEW guarded WITH (security_barrier) AS SELECT id, grp FROM things WHERE grp <> 0;
SELECT verify($$SELECT count(*) FROM guarded WHERE id / grp > 20$$);
DROP VIEW guarded;
SELECT verify($$SELECT count(*) FROM (SELECT id FROM things WHERE flag LIMIT 7) few$$);

-- An exact average is a quotient, and an order must be kept.
SELECT verify($$SELECT max(mean) FROM (SELECT avg(price) mean FROM things GROUP BY grp) means$$);
SELECT verify($$SELECT string_agg(id::text, ',') FROM (SELECT id FROM things ORDER BY id DESC OFFSET 0) sorted WHERE id % 7 = 0$$);

SELECT verify($$SELECT DISTINCT label, flag FROM things$$);
SELECT verify($$SELECT DISTINCT grp + small AS both_ FROM things ORDER BY 1 DESC LIMIT 5$$);
SELECT verify($$SELECT count(*) FROM (SELECT DISTINCT code, grp FROM things) pairs$$);
-- A key that a condition has fixed is no longer one for the planner.
SELECT verify($$SELECT DISTINCT grp + small, flag FROM things WHERE grp + small = 5$$);
SELECT verify($$SELECT grp + small, flag, count(*) FROM things WHERE grp + small = 5 GROUP BY 1, 2$$) ~ '^(wholly|partly)';
