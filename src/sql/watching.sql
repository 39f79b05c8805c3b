CREATE FUNCTION gpu.read_stats(
    OUT device_runs bigint,
    OUT fallbacks bigint,
    OUT pages_from_cache bigint,
    OUT pages_from_heap bigint,
    OUT runs_in_pieces bigint,
    OUT temporary_bytes bigint,
    OUT verified bigint,
    OUT differences bigint,
    OUT host_runs bigint)
AS 'MODULE_PATHNAME', 'pg_gpu_read_stats' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE FUNCTION gpu.read_more_stats(
  OUT native_runs bigint, OUT missed_deadlines bigint, OUT printed_rows bigint)
AS 'MODULE_PATHNAME', 'pg_gpu_read_more_stats' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW gpu.stats AS SELECT * FROM gpu.read_stats(), gpu.read_more_stats();
COMMENT ON VIEW gpu.stats IS 'what the whole server has offloaded since it started';
GRANT SELECT ON gpu.stats TO PUBLIC;

CREATE FUNCTION gpu.read_devices(
    OUT name text,
    OUT kind text,
    OUT threads integer,
    OUT memory_used bigint,
    OUT memory_allowed bigint,
    OUT cache_allowed bigint,
    OUT engine_pid integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_devices' LANGUAGE C VOLATILE PARALLEL SAFE ROWS 1;

CREATE FUNCTION gpu.read_cache_used() RETURNS bigint
AS 'MODULE_PATHNAME', 'pg_gpu_read_cache_used' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW gpu.devices AS SELECT *, gpu.read_cache_used() AS cache_used FROM gpu.read_devices();
COMMENT ON VIEW gpu.devices IS 'the device that runs offloaded queries';
GRANT SELECT ON gpu.devices TO PUBLIC;

CREATE FUNCTION gpu.why_not(query text, OUT part text, OUT reason text) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_why_not' LANGUAGE C VOLATILE STRICT ROWS 5;
COMMENT ON FUNCTION gpu.why_not IS 'the parts of a query that stay with PostgreSQL, and why';

CREATE FUNCTION gpu.read_activity(
    OUT pid integer,
    OUT userid oid,
    OUT queryid bigint,
    OUT state text,
    OUT started_at timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_activity' LANGUAGE C VOLATILE ROWS 10;

CREATE VIEW gpu.activity AS SELECT * FROM gpu.read_activity();
COMMENT ON VIEW gpu.activity IS 'the fragments that are running or queued at this moment';
GRANT SELECT ON gpu.activity TO PUBLIC;

CREATE FUNCTION gpu.read_statements(
    OUT dbid oid,
    OUT userid oid,
    OUT queryid bigint,
    OUT fallback_reason text,
    OUT fragments bigint,
    OUT milliseconds double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_statements' LANGUAGE C VOLATILE ROWS 100;

-- A row for each statement, outcome and reason. The outcomes `fragment` and `fallback` count fragments, and the others runs.
CREATE FUNCTION gpu.read_runs(
    OUT dbid oid,
    OUT userid oid,
    OUT queryid bigint,
    OUT planid bigint,
    OUT is_nested boolean,
    OUT query text,
    OUT outcome text,
    OUT reason text,
    OUT runs bigint,
    OUT last_run timestamptz,
    OUT ms double precision,
    OUT lost_ms double precision,
    OUT out_of_core_ms double precision,
    OUT measured_native_ms double precision,
    OUT estimated_native_ms double precision,
    OUT cache_saving_ms double precision,
    OUT gpu_saving_ms double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_runs' LANGUAGE C VOLATILE ROWS 100;

CREATE VIEW gpu.statements AS
SELECT dbid, userid, queryid,
       coalesce(sum(runs) FILTER (WHERE kind = 'fragment'), 0)::bigint AS device_runs,
       coalesce(sum(ms) FILTER (WHERE kind IN ('fragment', 'fallback')), 0) AS device_ms,
       coalesce(sum(runs) FILTER (WHERE kind = 'fallback'), 0)::bigint AS fallbacks,
       jsonb_object_agg(reason, runs) FILTER (WHERE kind = 'fallback') AS fallback_reasons,
       coalesce(sum(runs) FILTER (WHERE kind = 'offloaded'), 0)::bigint AS offloaded_runs,
       coalesce(sum(ms) FILTER (WHERE kind = 'offloaded'), 0) AS offloaded_ms,
       coalesce(sum(runs) FILTER (WHERE kind = 'native'), 0)::bigint AS native_runs,
       coalesce(sum(ms) FILTER (WHERE kind = 'native'), 0) AS native_ms,
       jsonb_object_agg(reason, runs) FILTER (WHERE kind = 'native') AS native_reasons,
       sum(lost_ms) AS lost_ms,
       coalesce(sum(saved_ms) FILTER (WHERE kind IN ('offloaded', 'native')), 0) AS saved_ms,
       bool_or(is_estimate) AS saved_is_estimate,
       planid,
       (array_agg(query ORDER BY ms DESC) FILTER (WHERE query IS NOT NULL))[1] AS query
FROM (SELECT dbid, userid, queryid, CASE WHEN queryid IS NULL OR is_nested THEN planid END AS planid,
             CASE outcome WHEN 'partly offloaded' THEN 'offloaded' WHEN 'native trial' THEN 'native' ELSE outcome END AS kind,
             coalesce(reason, '') AS reason, min(query) AS query, sum(runs) AS runs, sum(ms) AS ms, sum(lost_ms) AS lost_ms,
             sum(measured_native_ms + estimated_native_ms - ms) AS saved_ms, bool_or(estimated_native_ms <> 0) AS is_estimate
      FROM gpu.read_runs() GROUP BY 1, 2, 3, 4, 5, 6) AS counts
GROUP BY dbid, userid, queryid, planid;
COMMENT ON VIEW gpu.statements IS 'the runs, times and reasons of each statement, on a device and natively';
GRANT SELECT ON gpu.statements TO PUBLIC;

CREATE FUNCTION gpu.reset_statements() RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_reset_statements' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.reset_statements IS 'empty gpu.statements';
REVOKE ALL ON FUNCTION gpu.reset_statements FROM PUBLIC;

CREATE FUNCTION gpu.self_test(OUT part text, OUT ok boolean, OUT detail text, OUT remedy text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_self_test' LANGUAGE C VOLATILE ROWS 6;
COMMENT ON FUNCTION gpu.self_test IS 'check the installation, and say what to mend';
REVOKE ALL ON FUNCTION gpu.self_test FROM PUBLIC;
GRANT EXECUTE ON FUNCTION gpu.self_test TO pg_monitor;
