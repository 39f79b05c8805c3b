\echo Use "CREATE EXTENSION pg_gpu" to load this file. \quit

GRANT USAGE ON SCHEMA gpu TO PUBLIC;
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
-- What each agent is asked.

CREATE FUNCTION gpu.dpop_variables(problem regclass) RETURNS SETOF text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN QUERY EXECUTE pg_catalog.format(
        'SELECT DISTINCT pg_catalog.unnest(variables)::pg_catalog.text FROM %s', problem);
END $$;
COMMENT ON FUNCTION gpu.dpop_variables IS 'for gpu.dpop: the variables of an agent';

CREATE FUNCTION gpu.dpop_util(
    problem regclass,
    minimize boolean,
    received jsonb,
    separator text[],
    OUT variables text[],
    OUT assignment text[],
    OUT utility numeric)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_dpop_util' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION gpu.dpop_util IS 'for gpu.dpop: the best total for each assignment to the separator';

CREATE FUNCTION gpu.dpop_value(
    problem regclass,
    minimize boolean,
    received jsonb,
    OUT variable text,
    OUT value text,
    OUT total numeric)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_dpop_value' LANGUAGE C VOLATILE ROWS 100;
COMMENT ON FUNCTION gpu.dpop_value IS 'for gpu.dpop: the best assignment, given the messages';

-- The side that passes the messages on. Agents are numbered from 1.

CREATE FUNCTION gpu.dpop_tree(
    variables jsonb,
    OUT agent integer,
    OUT parent integer,
    OUT depth integer,
    OUT separator text[])
RETURNS SETOF record
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    agents CONSTANT integer := jsonb_array_length(variables);
    paths jsonb := '{}';  -- From its root to each agent.
    path integer[] := '{}';
    next integer;
BEGIN
    -- Depth first, so that agents who share a variable lie on one branch.
    LOOP
        SELECT other INTO next FROM generate_series(1, agents) AS other
        WHERE NOT paths ? other::text
          AND (path = '{}' OR variables -> (other - 1) ?| ARRAY(
                   SELECT jsonb_array_elements_text(variables -> (path[cardinality(path)] - 1))))
        ORDER BY jsonb_array_length(variables -> (other - 1)) DESC, other LIMIT 1;
        EXIT WHEN next IS NULL AND path = '{}';
        IF next IS NULL THEN
            path := trim_array(path, 1);
        ELSE
            path := path || next;
            paths := paths || jsonb_build_object(next, path);
        END IF;
    END LOOP;
    RETURN QUERY
    WITH uses AS (
        SELECT name, branch
        FROM jsonb_each(paths) AS each (key, branch),
             jsonb_array_elements_text(variables -> (key::integer - 1)) AS name)
    SELECT key::integer, (value ->> -2)::integer, jsonb_array_length(value),
           ARRAY(SELECT name FROM uses GROUP BY name
                 HAVING bool_or(branch @> key::jsonb) AND NOT bool_and(branch @> key::jsonb))
    FROM jsonb_each(paths);
END $$;
COMMENT ON FUNCTION gpu.dpop_tree IS 'for gpu.dpop: a pseudo-tree of the agents, from an array of each one''s variables';

CREATE FUNCTION gpu.dpop_ask(dblink regnamespace, agents text[], links text[], queries text[]) RETURNS jsonb[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answers jsonb[] := array_fill(NULL::jsonb, ARRAY[cardinality(agents)]);
    answer jsonb;
    asked integer;
    state text;
BEGIN
    FOR i IN 1 .. cardinality(agents) LOOP
        CONTINUE WHEN queries[i] IS NULL;
        asked := i;
        EXECUTE format('SELECT %s.dblink_send_query($1, $2)', dblink)
        USING links[i], format('SELECT coalesce(jsonb_agg(answer), ''[]'') FROM %s AS answer', queries[i]);
    END LOOP;
    FOR i IN 1 .. cardinality(agents) LOOP
        CONTINUE WHEN queries[i] IS NULL;
        asked := i;
        -- Unlike dblink's own waiting, this can be cancelled on every version.
        LOOP
            EXECUTE format('SELECT %1$s.dblink_is_busy($1) = 1 AND %1$s.dblink_error_message($1) = ''OK''', dblink)
            INTO state USING links[i];
            EXIT WHEN NOT state::boolean;
            PERFORM pg_sleep(0.002);
        END LOOP;
        EXECUTE format('SELECT * FROM %s.dblink_get_result($1) AS (answer jsonb)', dblink) INTO answer USING links[i];
        IF answer IS NULL THEN
            RAISE connection_failure USING MESSAGE = 'the connection was lost';
        END IF;
        EXECUTE format('SELECT * FROM %s.dblink_get_result($1) AS (answer jsonb)', dblink) USING links[i];
        answers[i] := answer;
    END LOOP;
    RETURN answers;
EXCEPTION WHEN OTHERS THEN
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('agent "%s" failed: %s', agents[asked], SQLERRM);
END $$;
COMMENT ON FUNCTION gpu.dpop_ask IS 'for gpu.dpop: has agents call functions side by side, and returns their rows';

CREATE FUNCTION gpu.dpop_exchange(dblink regnamespace, agents text[], links text[], problem text, minimize boolean)
RETURNS TABLE (variable text, value text, total numeric)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parents integer[];
    depths integer[];
    separators text[];
    received jsonb[] := array_fill('[]'::jsonb, ARRAY[cardinality(agents)]);
    answers jsonb[];
    chosen jsonb := '{}';
BEGIN
    answers := gpu.dpop_ask(dblink, agents, links,
                            array_fill(format('gpu.dpop_variables(%L)', problem), ARRAY[cardinality(agents)]));
    SELECT array_agg(parent ORDER BY agent), array_agg(depth ORDER BY agent), array_agg(separator::text ORDER BY agent)
    INTO parents, depths, separators FROM gpu.dpop_tree(to_jsonb(answers));

    total := 0;
    FOR level IN REVERSE (SELECT max(depth) FROM unnest(depths) AS depth) .. 1 LOOP
        answers := gpu.dpop_ask(dblink, agents, links, ARRAY(
            SELECT CASE depths[i] WHEN level THEN
                       format('gpu.dpop_util(%L, %L, %L, %L)', problem, minimize, received[i], separators[i]) END
            FROM generate_subscripts(agents, 1) AS i ORDER BY i));
        FOR i IN 1 .. cardinality(agents) LOOP
            CONTINUE WHEN depths[i] <> level;
            IF level = 1 THEN
                total := total + (answers[i] -> 0 ->> 'utility')::numeric;
            ELSE
                received[parents[i]] := received[parents[i]] || jsonb_build_array(answers[i]);
            END IF;
        END LOOP;
    END LOOP;

    -- A VALUE message is a function of the separator with one row, which forbids all else.
    FOR level IN 1 .. (SELECT max(depth) FROM unnest(depths) AS depth) LOOP
        answers := gpu.dpop_ask(dblink, agents, links, ARRAY(
            SELECT CASE depths[i] WHEN level THEN
                       format('gpu.dpop_value(%L, %L, %L)', problem, minimize, received[i] || jsonb_build_array((
                           SELECT coalesce(jsonb_agg(jsonb_build_object(
                               'variables', ARRAY[name], 'assignment', ARRAY[chosen ->> name], 'utility', 0)), '[]')
                           FROM unnest(separators[i]::text[]) AS name))) END
            FROM generate_subscripts(agents, 1) AS i ORDER BY i));
        SELECT chosen || coalesce(jsonb_object_agg(each ->> 'variable', each -> 'value'), '{}') INTO chosen
        FROM unnest(answers) AS answer, jsonb_array_elements(answer) AS each;
    END LOOP;
    RETURN QUERY SELECT pair.key, pair.value, total FROM jsonb_each_text(chosen) AS pair ORDER BY pair.key COLLATE "C";
END $$;
COMMENT ON FUNCTION gpu.dpop_exchange IS 'for gpu.dpop: passes UTIL tables up the tree, and VALUE messages down';

CREATE FUNCTION gpu.dpop(agents text[], problem text, minimize boolean DEFAULT false)
RETURNS TABLE (variable text, value text, total numeric)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dblink CONSTANT regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'dblink');
    links text[] := '{}';
    link text;
    agent text;
    unknown CONSTANT boolean := EXISTS (
        SELECT FROM unnest(agents) AS name WHERE NOT EXISTS (SELECT FROM pg_foreign_server WHERE srvname = name));
BEGIN
    IF dblink IS NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'gpu.dpop needs dblink', HINT = 'CREATE EXTENSION dblink.';
    END IF;
    agents := ARRAY(SELECT DISTINCT unnest(agents) ORDER BY 1);
    IF unknown OR agents = '{}' OR problem IS NULL OR minimize IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'gpu.dpop needs the names of foreign servers, a problem and a direction';
    END IF;
    BEGIN
        FOREACH agent IN ARRAY agents LOOP
            link := 'pg_gpu ' || gen_random_uuid();
            EXECUTE format('SELECT %s.dblink_connect($1, $2)', dblink) USING link, agent;
            links := links || link;
            -- Both passes must see the same constraints.
            EXECUTE format('SELECT %s.dblink_exec($1, $2)', dblink)
            USING link, 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET client_connection_check_interval = 500';
        END LOOP;
    EXCEPTION WHEN OTHERS THEN
        RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('agent "%s" failed: %s', agent, SQLERRM);
    END;
    RETURN QUERY SELECT * FROM gpu.dpop_exchange(dblink, agents, links, problem, minimize);
    EXECUTE format('SELECT %s.dblink_disconnect(unnest($1))', dblink) USING links;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    IF links <> '{}' THEN
        EXECUTE format('SELECT %s.dblink_disconnect(unnest($1))', dblink) USING links;
    END IF;
    RAISE;
END $$;
COMMENT ON FUNCTION gpu.dpop IS 'as gpu.optimize, for a problem whose constraints lie with several servers';
