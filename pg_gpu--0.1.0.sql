\echo Use "CREATE EXTENSION pg_gpu" to load this file. \quit

GRANT USAGE ON SCHEMA gpu TO PUBLIC;

CREATE FUNCTION gpu.read_stats(
    OUT device_runs bigint,
    OUT fallbacks bigint,
    OUT pages_from_cache bigint,
    OUT pages_from_heap bigint,
    OUT runs_in_pieces bigint,
    OUT temporary_bytes bigint)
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
    OUT uses bigint,
    OUT device_bytes bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_cache' LANGUAGE C VOLATILE ROWS 100;

CREATE VIEW gpu.cache AS SELECT * FROM gpu.read_cache();
COMMENT ON VIEW gpu.cache IS 'the cached columns of this database that the current role may read';
GRANT SELECT ON gpu.cache TO PUBLIC;

CREATE FUNCTION gpu.read_loads(
    OUT pid integer,
    OUT relation regclass,
    OUT reason text,
    OUT started_at timestamptz,
    OUT segments_done integer,
    OUT segments_total integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_loads' LANGUAGE C VOLATILE ROWS 2;

CREATE VIEW gpu.loads AS SELECT * FROM gpu.read_loads();
COMMENT ON VIEW gpu.loads IS 'the tables of this database that are being cached at this moment';
GRANT SELECT ON gpu.loads TO PUBLIC;

CREATE TABLE gpu.placements (
    relation regclass PRIMARY KEY,
    placement text NOT NULL CHECK (placement IN ('pinned', 'excluded')));
COMMENT ON TABLE gpu.placements IS 'what gpu.set_placement has set';
GRANT SELECT ON gpu.placements TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump(
    'gpu.placements', 'WHERE relation IN (SELECT oid FROM pg_catalog.pg_class)');

CREATE FUNCTION gpu.set_placement(relation regclass, placement text) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_set_placement' LANGUAGE C VOLATILE STRICT
SET search_path = pg_catalog, pg_temp SET pg_gpu.offload = off;
COMMENT ON FUNCTION gpu.set_placement IS 'keep a table in the cache, or out of it';

CREATE FUNCTION gpu.prewarm(relation regclass, columns text[] DEFAULT NULL) RETURNS bigint
AS 'MODULE_PATHNAME', 'pg_gpu_prewarm' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.prewarm IS 'cache columns of a table now, and return its cached pages';

CREATE FUNCTION gpu.evict(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_evict' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION gpu.evict IS 'drop a table from the cache';

CREATE FUNCTION gpu.why_not(query text, OUT part text, OUT reason text) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_why_not' LANGUAGE C VOLATILE STRICT ROWS 5;
COMMENT ON FUNCTION gpu.why_not IS 'the parts of a query that stay with PostgreSQL, and why';
