\echo Use "CREATE EXTENSION pg_gpu" to load this file. \quit

GRANT USAGE ON SCHEMA gpu TO PUBLIC;

CREATE FUNCTION gpu.read_stats(
    OUT device_runs bigint,
    OUT fallbacks bigint,
    OUT pages_from_cache bigint,
    OUT pages_from_heap bigint)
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

CREATE FUNCTION gpu.read_cache(
    OUT relation regclass,
    OUT column_name name,
    OUT bytes bigint,
    OUT encoding text,
    OUT location text,
    OUT current_share double precision,
    OUT uses bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_cache' LANGUAGE C VOLATILE ROWS 100;

CREATE VIEW gpu.cache AS SELECT * FROM gpu.read_cache();
COMMENT ON VIEW gpu.cache IS 'the cached columns of this database that the current role may read';
GRANT SELECT ON gpu.cache TO PUBLIC;

CREATE FUNCTION gpu.prewarm(relation regclass, columns text[] DEFAULT NULL) RETURNS bigint
AS 'MODULE_PATHNAME', 'pg_gpu_prewarm' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.prewarm IS 'cache columns of a table now, and return its cached pages';

CREATE FUNCTION gpu.evict(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_evict' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION gpu.evict IS 'drop a table from the cache';

CREATE FUNCTION gpu.why_not(query text, OUT part text, OUT reason text) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_why_not' LANGUAGE C VOLATILE STRICT ROWS 5;
COMMENT ON FUNCTION gpu.why_not IS 'the parts of a query that stay with PostgreSQL, and why';
