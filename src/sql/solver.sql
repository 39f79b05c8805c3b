CREATE FUNCTION gpu.optimize(
    problem regclass,
    minimize boolean DEFAULT false,
    default_utility numeric DEFAULT NULL,
    OUT variable text,
    OUT value text,
    OUT total numeric)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_optimize' LANGUAGE C VOLATILE ROWS 100;
COMMENT ON FUNCTION gpu.optimize IS 'an assignment of the best total utility';

CREATE FUNCTION gpu.optimize_approximately(
    problem regclass,
    minimize boolean DEFAULT false,
    default_utility numeric DEFAULT NULL,
    max_entries bigint DEFAULT 100000,
    OUT variable text,
    OUT value text,
    OUT total numeric,
    OUT bound numeric)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_optimize_approximately' LANGUAGE C VOLATILE ROWS 100;
COMMENT ON FUNCTION gpu.optimize_approximately IS 'a good assignment, and a bound on the best, by mini-buckets';

CREATE FUNCTION gpu.problem_size(
    problem regclass,
    minimize boolean DEFAULT false,
    default_utility numeric DEFAULT NULL,
    OUT variables integer,
    OUT functions integer,
    OUT induced_width integer,
    OUT largest_table double precision,
    OUT memory_needed double precision,
    OUT fits boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_problem_size' LANGUAGE C VOLATILE ROWS 1;
COMMENT ON FUNCTION gpu.problem_size IS 'what gpu.optimize would need';

CREATE FUNCTION gpu.read_wcsp(contents text, OUT variables text[], OUT assignment text[], OUT utility bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_wcsp' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gpu.read_wcsp IS 'the rows of a WCSP file, whose total is to be minimised';

CREATE FUNCTION gpu.read_uai(contents text, OUT variables text[], OUT assignment text[], OUT utility double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_uai' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gpu.read_uai IS 'the rows of a UAI file, as logarithms whose total is to be maximised';
