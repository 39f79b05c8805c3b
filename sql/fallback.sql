-- Whatever a device cannot finish, the native plan answers, or raises its own error for.
\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT sum(id / grp) FROM things$$);
SELECT verify($$SELECT sum(id / grp) FROM things WHERE grp <> 0$$);
SELECT verify($$SELECT max(big * big) FROM things$$);
SELECT verify($$SELECT sum(price * 1e30 * 1e30) FROM things$$);

-- Parameters that a device cannot take.
SELECT verify($$SELECT count(*) FROM things WHERE price < 1e40$$);
SELECT verify($$SELECT count(*) FROM things WHERE word LIKE 'x\'$$);
SELECT verify($$SELECT count(*) FROM things WHERE word LIKE 'w\'$$);

-- Texts that are not UTF-8, or hold a zero byte.
CREATE FUNCTION as_text(bytea) RETURNS text IMMUTABLE STRICT LANGUAGE internal AS 'byteasend';
CREATE TABLE damaged AS SELECT as_text('caf\303') AS cut_short, as_text('a\000b') AS with_zero;
SELECT verify($$SELECT count(*) FROM damaged WHERE cut_short > 'c'$$);
SELECT verify($$SELECT sum(length(with_zero)) FROM damaged$$);
SELECT verify($$SELECT count(*) FROM things WHERE word > as_text('w\000b')$$);
DROP TABLE damaged;

-- An error in a parameter counts only if a row reaches it.
CREATE FUNCTION fail() RETURNS int LANGUAGE plpgsql STABLE AS $$BEGIN RAISE 'reached'; END$$;
SELECT verify($$SELECT sum(CASE WHEN id < 0 THEN fail() ELSE 1 END) FROM things$$);
SELECT verify($$SELECT sum(CASE WHEN id > 0 THEN fail() ELSE 1 END) FROM things$$);

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT verify($$SELECT count(*) FROM things$$);
COMMIT;

CREATE MATERIALIZED VIEW unpopulated AS SELECT id FROM things WITH NO DATA;
SELECT verify($$SELECT count(*) FROM unpopulated$$);
DROP MATERIALIZED VIEW unpopulated;

-- A device computes no function that the user may not call.
BEGIN;
CREATE ROLE regress_gpu_reader;
GRANT SELECT ON things TO regress_gpu_reader;
REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC;
SET LOCAL ROLE regress_gpu_reader;
SELECT verify($$SELECT sum(abs(id)) FROM things$$);
SELECT verify($$SELECT count(*) FROM groups$$);
ROLLBACK;

-- The native plan may be a parallel one.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_indexscan = off;
SET pg_gpu.offload = always;
SELECT device_runs AS runs, fallbacks AS fell FROM gpu.stats \gset
SELECT sum(price * 1e30 * 1e30) / 1e60 FROM things;
SELECT device_runs - :runs, fallbacks - :fell FROM gpu.stats;
SELECT plan_of($$SELECT sum(price * 1e30 * 1e30) FROM things$$, 'ANALYZE') @? '$.** ? (@."Node Type" == "Gather")';
SELECT plan_of($$SELECT count(*) FROM things WHERE day < current_date$$, 'ANALYZE') ? 'Fallback';

-- Its subplans start only when it does.
SELECT verify($$WITH totals AS MATERIALIZED (SELECT grp, sum(price) AS total FROM things GROUP BY 1)
  SELECT sum(total * 1e30 * 1e30) FROM totals WHERE total > (SELECT min(total) FROM totals)$$);
SELECT device_runs AS runs, fallbacks AS fell FROM gpu.stats \gset
SELECT sum(price * 1e30 * 1e30) / 1e60 FROM things WHERE grp NOT IN (SELECT grp FROM groups) AND id > (SELECT min(id) FROM things);
SELECT device_runs - :runs, fallbacks - :fell FROM gpu.stats;
SELECT plan_of($$SELECT sum(price * 1e30 * 1e30) FROM things WHERE id > (SELECT avg(id) FROM things)$$, 'ANALYZE')
  @? '$.** ? (@."Parent Relationship" == "InitPlan" && @."Actual Loops" > 0)';
