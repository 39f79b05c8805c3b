\echo Use "ALTER EXTENSION pg_gpu UPDATE" to load this file. \quit

-- A section for each file of src/sql that has changed, in the Makefile's order. Replace or alter an
-- object rather than drop it, so that users' grants and views stay.

-- dpop.sql

CREATE OR REPLACE FUNCTION gpu.dpop_variables(problem regclass) RETURNS SETOF text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    -- The variable in the row of an upper bound means nothing.
    RETURN QUERY EXECUTE pg_catalog.format(
        'SELECT DISTINCT pg_catalog.unnest(variables)::pg_catalog.text FROM %s'
        ' WHERE pg_catalog.cardinality(variables) >= pg_catalog.cardinality(assignment::pg_catalog.text[])', problem);
END $$;

CREATE OR REPLACE FUNCTION gpu.dpop_exchange(dblink regnamespace, agents text[], links text[], problem text, minimize boolean)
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
