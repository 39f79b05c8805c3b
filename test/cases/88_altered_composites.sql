-- Checks that nothing cached of a composite outlives ALTER TYPE, however deep the composite lies.
CREATE TYPE c88_pair AS (a int, b int);
CREATE DOMAIN c88_pairs AS c88_pair[];
CREATE TYPE c88_span AS RANGE (subtype = c88_pair);
CREATE TABLE c88_t (pair c88_pair, nested c88_pairs[], span c88_span);
INSERT INTO c88_t SELECT p, ARRAY[ARRAY[p]::c88_pairs], c88_span(p, NULL)
FROM (VALUES ((1, 9)::c88_pair), ((2, 1)::c88_pair)) v (p), generate_series(1, 50);
ANALYZE c88_t;
PREPARE c88_q AS SELECT (SELECT count(*) FROM c88_t WHERE pair::text LIKE '%1%'),
  (SELECT max(nested) FROM c88_t), (SELECT count(DISTINCT span) FROM c88_t);
EXECUTE c88_q;
BEGIN;
ALTER TYPE c88_pair ADD ATTRIBUTE c int;
INSERT INTO c88_t SELECT p, ARRAY[ARRAY[p]::c88_pairs], c88_span(p, NULL)
FROM (VALUES ((1, 9, 2000000000)::c88_pair)) v (p);
EXECUTE c88_q;
ROLLBACK;
BEGIN;
ALTER TYPE c88_pair ADD ATTRIBUTE c text;
EXECUTE c88_q;
ALTER TYPE c88_pair DROP ATTRIBUTE a;
EXECUTE c88_q;
ROLLBACK;
DROP TABLE c88_t;
DROP TYPE c88_span;
DROP DOMAIN c88_pairs;
DROP TYPE c88_pair;
