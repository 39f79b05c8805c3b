\pset format unaligned
\pset tuples_only on

SET pg_gpu.offload = always;
SELECT count(*) FROM gpu.why_not('SELECT grp, count(DISTINCT word) FROM things GROUP BY grp ORDER BY 2');
SELECT * FROM gpu.why_not('SELECT count(*) FROM things WHERE native(grp) = 1');
SELECT * FROM gpu.why_not('SELECT count(*) FROM things JOIN pg_class ON relpages = id');
SELECT * FROM gpu.why_not('SELECT dense_rank(3) WITHIN GROUP (ORDER BY id) FROM things');
SELECT * FROM gpu.why_not('SELECT array_agg(id) OVER (ORDER BY grp GROUPS 1 PRECEDING EXCLUDE TIES) FROM things');
SELECT * FROM gpu.why_not('SELECT id FROM things FOR UPDATE');
-- Nothing is run.
SELECT * FROM gpu.why_not('DELETE FROM things');
SELECT count(*) FROM things;

SET pg_gpu.offload = auto;
SELECT * FROM gpu.why_not('SELECT count(*) FROM things');
SET pg_gpu.offload = off;
SELECT * FROM gpu.why_not('SELECT count(*) FROM things');

\set VERBOSITY terse
SELECT * FROM gpu.why_not('SELECT 1; SELECT 2');
SELECT * FROM gpu.why_not('');
SELECT * FROM gpu.why_not('VACUUM');
SELECT * FROM gpu.why_not('SELECT nothing FROM things');
BEGIN;
CREATE ROLE regress_gpu_stranger;
SET LOCAL ROLE regress_gpu_stranger;
SELECT * FROM gpu.why_not('SELECT count(*) FROM things');
ROLLBACK;
