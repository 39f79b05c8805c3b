-- Checks that a grouping set makes its own keys NULL, where two are the same expression or one is a constant.
CREATE TABLE c83_t AS SELECT g % 3 AS k FROM generate_series(1, 24) g;
ANALYZE c83_t;
SELECT k, k, count(*) FROM c83_t GROUP BY GROUPING SETS (1, (1, 2), ()) ORDER BY 1, 2;
SELECT k + 1, k + 1, count(*) FROM c83_t GROUP BY 1, ROLLUP (2) ORDER BY 1, 2;
SELECT 'all'::text, k, count(*) FROM c83_t GROUP BY ROLLUP (1, 2) ORDER BY 2, 1;
DROP TABLE c83_t;
