\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT name, sum(price * rate) FROM things JOIN groups USING (grp) GROUP BY name$$);
-- Many to many, on two keys, with a further condition, and with other columns of each scan.
SELECT verify($$SELECT a.price, b.day FROM things a JOIN things b
  ON a.word = b.word AND b.flag = a.flag AND a.id < b.id$$);
SELECT verify($$SELECT t.id, child.name, parent.name FROM things t, groups child, groups parent
  WHERE t.grp = child.grp AND child.parent = parent.grp AND parent.rate > 0.2$$);

-- Keys of two types, and none at all.
SELECT verify($$SELECT count(*) FROM things a JOIN things b ON a.day = b.moment$$);
SELECT verify($$SELECT count(*) FROM things a JOIN things b ON a.single = b.double$$);
SELECT verify($$SELECT count(*) FROM things a JOIN things b ON a.id + 1 = b.free$$);
SELECT verify($$SELECT count(*), sum(rate) FROM things t JOIN groups g ON t.grp < g.grp$$);

-- Native rows feed a join.
CREATE TABLE events AS SELECT g % 400 AS thing, g * 0.5 AS amount FROM generate_series(1, 30000) g;
ANALYZE events;
SELECT verify($$SELECT word, sum(amount) FROM events JOIN things ON thing = id WHERE native(word) ~ '^w1' GROUP BY word$$);
SELECT plan_of($$SELECT word, sum(amount) FROM events JOIN things ON thing = id WHERE native(word) ~ '^w1' GROUP BY word$$)
  @? '$.** ? (@."Custom Plan Provider" == "GpuFeed")';
SELECT verify($$SELECT sum(amount) FROM events JOIN (SELECT grp, max(id) FROM things GROUP BY grp) top
  ON thing = max$$);
-- A fallback reads them again, with their InitPlans and CTEs.
SELECT verify($$WITH chosen AS MATERIALIZED (SELECT id, 1e36 * id AS huge FROM things WHERE native(word) ~ '^w1')
  SELECT sum(amount * huge) FROM events JOIN chosen ON thing = id
  WHERE id::text > (SELECT min(grp)::text FROM groups)$$);
-- Also from beneath a subquery's own filter.
\set nested 'SELECT count(*) FROM (SELECT word, amount * 1e36 * id AS huge FROM events JOIN things ON thing = id WHERE native(word) ~ \'^w1\' OFFSET 0) wide WHERE huge > 0'
SELECT plan_of(:'nested') @? '$.** ? (@."Custom Plan Provider" == "GpuFeed")';
SELECT verify(:'nested');
-- So nothing volatile feeds one.
SELECT plan_of($$SELECT sum(amount) FROM events JOIN things ON thing = id WHERE random() < id$$)
  @? '$.** ? (@."Custom Plan Provider" == "GpuFeed")';

-- A full join, and one on computed keys.
SELECT verify($$SELECT id, name FROM things FULL JOIN groups USING (grp)$$);
SELECT verify($$SELECT id FROM things JOIN groups ON right(word, 1) = right(name, 1)$$);
DROP TABLE events;

-- PostgreSQL expects next to no rows of a join on both columns of this key.
CREATE TABLE pairs AS SELECT id AS a, id AS b FROM things;
ALTER TABLE pairs ADD PRIMARY KEY (a, b);
ANALYZE pairs;
SELECT plan_of($$SELECT FROM things JOIN pairs ON a = id AND b = price::int$$, 'COSTS') -> 'Plan Rows';
-- A second condition beside a key of one column is a filter, and its estimate stands.
SELECT (plan_of($$SELECT FROM things JOIN groups ON groups.grp = things.grp AND parent = small$$, 'COSTS')
  -> 'Plan Rows')::int < 30;
DROP TABLE pairs;
