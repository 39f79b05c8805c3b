CREATE FUNCTION gpu.read_costs(
    OUT model text,
    OUT feature text,
    OUT nanoseconds double precision,
    OUT samples bigint,
    OUT recent_error double precision,
    OUT slowdown double precision,
    OUT frozen boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_costs' LANGUAGE C VOLATILE ROWS 60;

CREATE VIEW gpu.cost_model AS
SELECT model, max(samples) AS samples, max(recent_error) AS recent_error,
       max(slowdown) AS slowdown, bool_or(frozen) AS frozen,
       jsonb_object_agg(feature, nanoseconds::real) AS nanoseconds
FROM gpu.read_costs() GROUP BY model ORDER BY model;
COMMENT ON VIEW gpu.cost_model IS 'what each kind of work has been found to cost on this server';
GRANT SELECT ON gpu.cost_model TO PUBLIC;

CREATE FUNCTION gpu.calibrate() RETURNS integer
AS 'MODULE_PATHNAME', 'pg_gpu_calibrate' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.calibrate IS 'time the device on made-up rows, and return how many samples that gave';

CREATE FUNCTION gpu.freeze_costs(frozen boolean DEFAULT true) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_freeze_costs' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION gpu.freeze_costs IS 'stop learning costs, or go on';

CREATE FUNCTION gpu.reset_costs() RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_reset_costs' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.reset_costs IS 'forget all that has been learned of costs';

CREATE FUNCTION gpu.set_cost(model text, feature text, nanoseconds double precision) RETURNS void
AS 'MODULE_PATHNAME', 'pg_gpu_set_cost' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION gpu.set_cost IS 'set one weight of a cost model';

REVOKE ALL ON FUNCTION gpu.calibrate, gpu.freeze_costs, gpu.reset_costs, gpu.set_cost FROM PUBLIC;
