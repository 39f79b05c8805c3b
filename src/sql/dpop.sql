-- What each agent is asked.

CREATE FUNCTION gpu.dpop_variables(problem regclass) RETURNS SETOF text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    -- The variable in the row of an upper bound means nothing.
    RETURN QUERY EXECUTE pg_catalog.format(
        'SELECT DISTINCT pg_catalog.unnest(variables)::pg_catalog.text FROM %s'
        ' WHERE pg_catalog.cardinality(variables) >= pg_catalog.cardinality(assignment::pg_catalog.text[])', problem);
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
    upper_bound numeric;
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
                -- A root has a second row if an agent of its tree has an upper bound.
                upper_bound := least(upper_bound, (answers[i] -> 1 ->> 'utility')::numeric);
            ELSE
                received[parents[i]] := received[parents[i]] || jsonb_build_array(answers[i]);
            END IF;
        END LOOP;
    END LOOP;
    IF total >= upper_bound AND minimize THEN
        RAISE data_exception USING MESSAGE = format(
            'the problem is infeasible: every total is at least %s, and must be less than the upper bound %s',
            total, upper_bound);
    ELSIF total >= upper_bound THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'maximising reaches %s, but the problem has an upper bound of %s; use minimize => true, '
            'or delete the row whose assignment is {total,<}', total, upper_bound);
    END IF;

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
