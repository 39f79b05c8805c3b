-- Checks that a function which calls itself for each row ends where there are no rows.
CREATE TABLE c87_t AS SELECT g AS k, g % 3 AS x FROM generate_series(1, 5) g;
ANALYZE c87_t;
CREATE FUNCTION c87_tree(n int) RETURNS bigint STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT coalesce(sum(x + c87_tree(2 * n) + c87_tree(2 * n + 1)), 0) FROM c87_t WHERE k = n);
END$$;
SET statement_timeout = '1min';
SELECT c87_tree(1);
DROP FUNCTION c87_tree;
DROP TABLE c87_t;
