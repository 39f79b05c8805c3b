-- Checks statistics of no rows, and those whose steps overflow or underflow, beneath an expression of the backend's.
CREATE TABLE c84_t AS SELECT g AS id, g * 1e-100::float8 AS tiny, g * 1e100::float8 AS huge FROM generate_series(1, 4) g;
ANALYZE c84_t;
SELECT regr_count(DISTINCT id, tiny) FROM c84_t WHERE id > 4;
SELECT corr(tiny, tiny)::text FROM c84_t;
SELECT to_char(regr_r2(huge, huge), '9.99') FROM c84_t;
SELECT to_char(corr(id, id * id), '9.99') FROM c84_t;
DROP TABLE c84_t;
