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

CREATE FUNCTION gpu.read_native_stats(OUT native_runs bigint, OUT missed_deadlines bigint)
AS 'MODULE_PATHNAME', 'pg_gpu_read_native_stats' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW gpu.stats AS SELECT * FROM gpu.read_stats(), gpu.read_native_stats();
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

CREATE FUNCTION gpu.read_workload(
    OUT dbid oid,
    OUT userid oid,
    OUT queryid bigint,
    OUT statement bigint,
    OUT query text,
    OUT is_offloaded boolean,
    OUT reason text,
    OUT runs bigint,
    OUT milliseconds double precision,
    OUT lost_ms double precision,
    OUT measured_saving_ms double precision,
    OUT estimated_saving_ms double precision,
    OUT gpu_saving_ms double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_workload' LANGUAGE C VOLATILE ROWS 100;

CREATE VIEW gpu.statements AS
SELECT dbid, userid, queryid,
       coalesce(sum(fragments) FILTER (WHERE fallback_reason IS NULL), 0)::bigint AS device_runs,
       coalesce(sum(device_ms), 0) AS device_ms,
       coalesce(sum(fragments) FILTER (WHERE fallback_reason IS NOT NULL), 0)::bigint AS fallbacks,
       jsonb_object_agg(fallback_reason, fragments) FILTER (WHERE fallback_reason IS NOT NULL)
           AS fallback_reasons,
       coalesce(sum(runs) FILTER (WHERE native_reason IS NOT NULL), 0)::bigint AS native_runs,
       coalesce(sum(ms) FILTER (WHERE native_reason IS NOT NULL), 0) AS native_ms,
       jsonb_object_agg(native_reason, runs) FILTER (WHERE native_reason IS NOT NULL)
           AS native_reasons,
       coalesce(sum(lost_ms), 0) AS lost_ms,
       coalesce(sum(saved_ms), 0) AS saved_ms,
       coalesce(bool_or(is_estimate), false) AS saved_is_estimate
FROM (SELECT dbid, userid, queryid, fallback_reason, fragments, milliseconds AS device_ms,
             NULL AS native_reason, NULL AS runs, NULL AS ms, NULL AS lost_ms, NULL AS saved_ms,
             NULL AS is_estimate
      FROM gpu.read_statements()
      UNION ALL
      SELECT dbid, userid, queryid, NULL, NULL, NULL, CASE WHEN NOT is_offloaded THEN reason END,
             sum(runs), sum(milliseconds), sum(lost_ms), sum(measured_saving_ms + estimated_saving_ms),
             bool_or(estimated_saving_ms <> 0)
      FROM gpu.read_workload() GROUP BY dbid, userid, queryid, 7) AS counts
GROUP BY dbid, userid, queryid;
COMMENT ON VIEW gpu.statements IS 'runs, times and reasons by query id, on a device and natively';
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
