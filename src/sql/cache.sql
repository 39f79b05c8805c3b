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

-- A function cannot gain a column and keep its grants, so the one above stays as it was released.
CREATE FUNCTION gpu.read_cached_columns(
    OUT relation regclass,
    OUT column_name name,
    OUT bytes bigint,
    OUT encoding text,
    OUT location text,
    OUT current_share double precision,
    OUT uses bigint,
    OUT device_bytes bigint,
    OUT expression text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_cache' LANGUAGE C VOLATILE ROWS 100;

CREATE VIEW gpu.cache AS SELECT * FROM gpu.read_cached_columns();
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
    placement text NOT NULL CHECK (placement IN ('pinned', 'excluded', 'native')));
COMMENT ON TABLE gpu.placements IS 'what gpu.set_placement has set';
GRANT SELECT ON gpu.placements TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump(
    'gpu.placements', 'WHERE relation IN (SELECT oid FROM pg_catalog.pg_class)');

CREATE FUNCTION gpu.set_placement(relation regclass, placement text) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_set_placement' LANGUAGE C VOLATILE STRICT
SET search_path = pg_catalog, pg_temp SET pg_gpu.offload = off;
COMMENT ON FUNCTION gpu.set_placement IS 'keep a table in the cache, out of it, or away from the device altogether';

CREATE FUNCTION gpu.prewarm(relation regclass, columns text[] DEFAULT NULL) RETURNS bigint
AS 'MODULE_PATHNAME', 'pg_gpu_prewarm' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.prewarm IS 'cache columns of a table now, and return its cached pages';

CREATE FUNCTION gpu.evict(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_evict' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION gpu.evict IS 'drop a table from the cache';
