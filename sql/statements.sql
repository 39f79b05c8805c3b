-- Fragments inside larger statements, prepared statements and cursors.
\pset format unaligned
\pset tuples_only on
CREATE VIEW runs AS SELECT device_runs FROM gpu.stats;

SELECT verify($$SELECT id FROM things WHERE price > (SELECT avg(price) FROM things)$$);
SELECT verify($$SELECT id FROM things WHERE grp = 1 UNION ALL SELECT grp FROM groups$$);
SELECT verify($$SELECT id, rank() OVER (ORDER BY grp) FROM things ORDER BY id$$);
SELECT verify($$SELECT generate_series(1, grp) FROM groups$$);
SELECT verify($$SELECT count(*) FROM things WHERE current_setting('port') = 'none'$$);
SELECT verify($$SELECT count(*) FROM things WHERE current_setting('port') <> 'none'$$);
SELECT verify($$SELECT id FROM things WHERE grp = 1 FOR UPDATE$$);

SET pg_gpu.offload = always;

-- No fragment runs once for each outer row.
SELECT device_runs AS before FROM runs \gset
SELECT sum((SELECT count(*) FROM things t WHERE t.grp = g.grp)) FROM groups g;
SELECT device_runs - :before FROM runs;
SET enable_material = off;
SELECT device_runs AS before FROM runs \gset
SELECT count(*), count(name) FROM generate_series(0, 9) n LEFT JOIN groups ON rate * 8 > n;
SELECT device_runs - :before FROM runs;
RESET enable_material;

-- A generic plan takes new values each time, and follows the setting.
SET plan_cache_mode = force_generic_plan;
PREPARE cheap(numeric, text, int) AS
SELECT id FROM things WHERE price < $1 AND word LIKE $2 ORDER BY price DESC LIMIT $3;
SELECT device_runs AS before FROM runs \gset
EXECUTE cheap(10, 'w1%', 2);
EXECUTE cheap(-120.001, '%', NULL);
EXECUTE cheap(NULL, '%', 1);
SELECT device_runs - :before FROM runs;
SET pg_gpu.offload = off;
EXECUTE cheap(10, 'w1%', 2);
SELECT device_runs - :before FROM runs;
SET pg_gpu.offload = always;
EXECUTE cheap(10, 'w1%', 2);
SELECT device_runs - :before FROM runs;

SELECT device_runs AS before FROM runs \gset
CREATE TABLE totals AS SELECT grp, sum(price) FROM things GROUP BY grp;
INSERT INTO totals SELECT grp + 10, sum FROM totals;
SELECT device_runs - :before FROM runs;
SELECT count(*), sum(sum) FROM totals;

-- A cursor scrolls if its native plan would, and keeps its table from being changed.
BEGIN;
DECLARE sorted CURSOR FOR SELECT grp FROM totals ORDER BY sum, grp;
SELECT device_runs AS before FROM runs \gset
FETCH 3 FROM sorted;
FETCH PRIOR FROM sorted;
SELECT device_runs - :before FROM runs;
DECLARE plain CURSOR FOR SELECT grp FROM totals WHERE grp = 13;
FETCH plain;
DELETE FROM totals WHERE CURRENT OF plain RETURNING grp;
CLOSE ALL;
DECLARE unread NO SCROLL CURSOR FOR SELECT count(*) FROM totals;
TRUNCATE totals;
ROLLBACK;

-- Scans count in PostgreSQL's statistics.
SELECT pg_stat_force_next_flush();
BEGIN;
SELECT count(*) FROM totals a JOIN totals b USING (grp) WHERE a.grp < 3;
SELECT seq_scan, seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'totals';
COMMIT;

DROP TABLE totals;
DROP VIEW runs;
