-- Checks that GROUPING is 0 under a plain GROUP BY.
CREATE TABLE c81_t AS SELECT g % 3 AS k, g % 2 AS j FROM generate_series(1, 24) g;
ANALYZE c81_t;
SELECT k, grouping(k), count(*) FROM c81_t GROUP BY k ORDER BY k;
SELECT k, j, sum(grouping(k, j) + 1) OVER () FROM c81_t GROUP BY k, j HAVING grouping(j) < count(*) ORDER BY grouping(k), k, j;
DROP TABLE c81_t;
