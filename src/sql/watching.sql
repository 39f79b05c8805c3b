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

CREATE VIEW gpu.stats AS SELECT * FROM gpu.read_stats();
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

CREATE VIEW gpu.devices AS SELECT * FROM gpu.read_devices();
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

CREATE VIEW gpu.statements AS
SELECT dbid, userid, queryid,
       coalesce(sum(fragments) FILTER (WHERE fallback_reason IS NULL), 0)::bigint AS device_runs,
       sum(milliseconds) AS device_ms,
       coalesce(sum(fragments) FILTER (WHERE fallback_reason IS NOT NULL), 0)::bigint AS fallbacks,
       jsonb_object_agg(fallback_reason, fragments) FILTER (WHERE fallback_reason IS NOT NULL)
           AS fallback_reasons
FROM gpu.read_statements() GROUP BY dbid, userid, queryid;
COMMENT ON VIEW gpu.statements IS 'runs, time and fallbacks by query id';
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
