-- Subqueries that refer to outer rows, or stand in expressions.
\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT name, (SELECT count(*) FROM things t WHERE t.grp = g.parent), (SELECT max(price) FROM things t WHERE t.small < g.grp) FROM groups g$$);
SELECT verify($$SELECT id FROM things a WHERE price > (SELECT avg(price) FROM things b WHERE b.word = a.word)$$);
SELECT verify($$SELECT name, (SELECT word FROM things t WHERE t.grp = g.grp ORDER BY id DESC LIMIT 1 OFFSET 1) FROM groups g$$);
SELECT verify($$SELECT name, (SELECT word FROM things t WHERE t.grp = g.grp) FROM groups g$$);
SELECT verify($$SELECT id, grp IN (SELECT parent FROM groups), small > ALL (SELECT grp FROM groups), EXISTS (SELECT FROM groups WHERE grp = small) FROM things$$);
SELECT verify($$SELECT id FROM things WHERE grp NOT IN (SELECT parent FROM groups)$$);
SELECT verify($$SELECT id FROM things WHERE (grp, small) NOT IN (SELECT grp, parent FROM groups)$$);
SELECT verify($$SELECT name, top.id FROM groups g LEFT JOIN LATERAL (SELECT id FROM things t WHERE t.grp = g.parent ORDER BY id LIMIT 2) top ON true
  ORDER BY 1, 2$$);
SELECT verify($$SELECT name FROM groups g WHERE 0 < (SELECT count(*) FROM things t WHERE t.grp = g.grp AND
  t.id > (SELECT min(id) + 250 FROM things u WHERE u.flag = t.flag AND u.small > g.grp))$$);
SELECT verify($$WITH sums AS (SELECT grp, sum(price) total FROM things GROUP BY grp)
  SELECT a.grp, a.total - b.total FROM sums a FULL JOIN sums b ON a.grp = b.grp + 1$$);

-- Rows that come from no table join the fragment.
SELECT verify($$SELECT id, factor FROM things a JOIN (VALUES (1, 0.5), (2, 4)) v(grp, factor) USING (grp)
  WHERE price > (SELECT min(price) FROM things b WHERE b.word = a.word)$$);
SELECT verify($$SELECT n, (SELECT count(*) FROM things WHERE grp = n), name FROM generate_series(0, 9) n LEFT JOIN groups ON grp = n$$);
SELECT verify($$SELECT n, count(id) FROM (SELECT generate_series(0, 9) n) numbers LEFT JOIN things ON grp = n GROUP BY n$$);
SELECT verify($$SELECT sum(id / (n - 1)) FROM generate_series(0, 9) n JOIN things ON grp = n$$);
SELECT verify($$SELECT n, count(id) FROM generate_series(0, (SELECT max(grp) FROM groups)) n LEFT JOIN things ON grp = n GROUP BY n$$);

-- Only the subqueries read tables.
SELECT verify($$SELECT (SELECT count(*) FROM things), (SELECT max(rate) FROM groups) * 2, EXISTS (SELECT FROM things WHERE id < 0)$$);
SELECT verify($$SELECT n, (SELECT sum(price) FROM things WHERE id >= n AND id < n + 50) FROM generate_series(0, 400, 50) n WHERE n <> 100 ORDER BY 2, 1$$);
SELECT verify($$SELECT 'things', (SELECT count(*) FROM things) UNION ALL SELECT 'groups', (SELECT count(*) FROM groups)$$);
SELECT verify($$SELECT (SELECT id FROM things) WHERE (SELECT count(*) FROM groups) = 0$$);
SELECT verify($$SELECT (SELECT id FROM things)$$);

-- A subquery waits for a join that leaves it fewer rows, unless it may be hiding rows.
CREATE VIEW hidden WITH (security_barrier) AS SELECT * FROM things t WHERE price > (SELECT rate FROM groups WHERE grp = t.grp);
CREATE VIEW open AS SELECT * FROM things t WHERE price > (SELECT rate FROM groups WHERE grp = t.grp);
SELECT verify(query), plan_of(query) ? 'Filter' AS postponed
FROM unnest(ARRAY['open', 'hidden']) view, format('SELECT t.* FROM %s t JOIN groups g ON t.id = g.grp + 200', view) query;
DROP VIEW hidden, open;
