\echo Use "ALTER EXTENSION pg_gpu UPDATE" to load this file. \quit

-- A section for each file of src/sql that has changed, in the Makefile's order. Replace or alter an
-- object rather than drop it, so that users' grants and views stay.

-- watching.sql

CREATE FUNCTION gpu.read_more_stats(
  OUT native_runs bigint, OUT missed_deadlines bigint, OUT printed_rows bigint)
AS 'MODULE_PATHNAME', 'pg_gpu_read_more_stats' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE OR REPLACE VIEW gpu.stats AS SELECT * FROM gpu.read_stats(), gpu.read_more_stats();

CREATE FUNCTION gpu.read_cache_used() RETURNS bigint
AS 'MODULE_PATHNAME', 'pg_gpu_read_cache_used' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE OR REPLACE VIEW gpu.devices AS SELECT *, gpu.read_cache_used() AS cache_used FROM gpu.read_devices();

-- A row for each statement, outcome and reason. The outcomes `fragment` and `fallback` count fragments, and the others runs.
CREATE FUNCTION gpu.read_runs(
    OUT dbid oid,
    OUT userid oid,
    OUT queryid bigint,
    OUT planid bigint,
    OUT is_nested boolean,
    OUT query text,
    OUT outcome text,
    OUT reason text,
    OUT runs bigint,
    OUT last_run timestamptz,
    OUT ms double precision,
    OUT lost_ms double precision,
    OUT out_of_core_ms double precision,
    OUT measured_native_ms double precision,
    OUT estimated_native_ms double precision,
    OUT cache_saving_ms double precision,
    OUT gpu_saving_ms double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_runs' LANGUAGE C VOLATILE ROWS 100;

CREATE OR REPLACE VIEW gpu.statements AS
SELECT dbid, userid, queryid,
       coalesce(sum(runs) FILTER (WHERE kind = 'fragment'), 0)::bigint AS device_runs,
       coalesce(sum(ms) FILTER (WHERE kind IN ('fragment', 'fallback')), 0) AS device_ms,
       coalesce(sum(runs) FILTER (WHERE kind = 'fallback'), 0)::bigint AS fallbacks,
       jsonb_object_agg(reason, runs) FILTER (WHERE kind = 'fallback') AS fallback_reasons,
       coalesce(sum(runs) FILTER (WHERE kind = 'offloaded'), 0)::bigint AS offloaded_runs,
       coalesce(sum(ms) FILTER (WHERE kind = 'offloaded'), 0) AS offloaded_ms,
       coalesce(sum(runs) FILTER (WHERE kind = 'native'), 0)::bigint AS native_runs,
       coalesce(sum(ms) FILTER (WHERE kind = 'native'), 0) AS native_ms,
       jsonb_object_agg(reason, runs) FILTER (WHERE kind = 'native') AS native_reasons,
       sum(lost_ms) AS lost_ms,
       coalesce(sum(saved_ms) FILTER (WHERE kind IN ('offloaded', 'native')), 0) AS saved_ms,
       bool_or(is_estimate) AS saved_is_estimate,
       planid,
       (array_agg(query ORDER BY ms DESC) FILTER (WHERE query IS NOT NULL))[1] AS query
FROM (SELECT dbid, userid, queryid, CASE WHEN queryid IS NULL OR is_nested THEN planid END AS planid,
             CASE outcome WHEN 'partly offloaded' THEN 'offloaded' WHEN 'native trial' THEN 'native' ELSE outcome END AS kind,
             coalesce(reason, '') AS reason, min(query) AS query, sum(runs) AS runs, sum(ms) AS ms, sum(lost_ms) AS lost_ms,
             sum(measured_native_ms + estimated_native_ms - ms) AS saved_ms, bool_or(estimated_native_ms <> 0) AS is_estimate
      FROM gpu.read_runs() GROUP BY 1, 2, 3, 4, 5, 6) AS counts
GROUP BY dbid, userid, queryid, planid;
COMMENT ON VIEW gpu.statements IS 'the runs, times and reasons of each statement, on a device and natively';

-- cache.sql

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

CREATE OR REPLACE VIEW gpu.cache AS SELECT * FROM gpu.read_cached_columns();

-- advice.sql

CREATE FUNCTION gpu.read_working_set(
    OUT bytes bigint,
    OUT cached_bytes bigint,
    OUT host_bytes bigint,
    OUT host_memory_limit bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_working_set' LANGUAGE C VOLATILE ROWS 1;

CREATE FUNCTION gpu.advise(
    OUT topic text,
    OUT finding text,
    OUT milliseconds double precision,
    OUT bytes bigint,
    OUT is_estimate boolean,
    OUT advice text)
RETURNS SETOF record
LANGUAGE plpgsql VOLATILE ROWS 10 SET search_path = pg_catalog, pg_temp SET pg_gpu.offload = off AS $$
DECLARE
    device record;
    work record;
    needed record;
    lacks_room boolean;
    gpu_saving float8;
    gpu_bytes bigint;
BEGIN
    SELECT sum(runs) AS runs, coalesce(sum(runs) FILTER (WHERE outcome LIKE '%offloaded'), 0) AS offloaded,
           sum(ms) AS taken, sum(lost_ms) AS lost, sum(out_of_core_ms) AS out_of_core,
           sum(measured_native_ms) AS measured, sum(estimated_native_ms) AS estimated,
           sum(cache_saving_ms) AS cache_saving, sum(gpu_saving_ms) AS gpu_saving
    INTO work FROM gpu.read_runs() WHERE outcome NOT IN ('fragment', 'fallback');
    IF work.runs IS NULL THEN
        RETURN QUERY SELECT 'time saved', 'No costly statement has been counted yet.', NULL::float8, NULL::bigint, false,
                            'Run your usual workload with pg_gpu.offload = auto, and ask again.';
        RETURN;
    END IF;

    RETURN QUERY SELECT 'time saved',
        format('%s of %s costly runs were offloaded. All took %s ms together, and would have taken %s ms natively.',
               work.offloaded, work.runs, round(work.taken), round(work.measured + work.estimated)),
        round(work.measured + work.estimated - work.taken), NULL::bigint, work.estimated <> 0,
        CASE WHEN work.estimated <> 0 THEN format(
            '%s ms of the native time are predicted. To measure it, run each statement once with pg_gpu.offload = off.',
            round(work.estimated)) END;
    RETURN QUERY SELECT 'time lost', 'Trials, hedges and runs that a device did not finish took this long.',
                        round(work.lost), NULL::bigint, false, NULL WHERE work.lost >= 1;

    -- A statement is judged by its latest run, unless that was a trial.
    RETURN QUERY
    SELECT CASE outcome WHEN 'native' THEN 'stays native' ELSE 'partly native' END,
           coalesce(query, '(a statement whose text is hidden or unknown)'), round(not_offloaded_ms), NULL::bigint, false, reason
    FROM (SELECT DISTINCT ON (planid, userid) *,
                 sum(ms) FILTER (WHERE outcome <> 'offloaded') OVER (PARTITION BY planid, userid) AS not_offloaded_ms
          FROM gpu.read_runs() WHERE outcome IN ('offloaded', 'partly offloaded', 'native')
          ORDER BY planid, userid, last_run DESC) AS latest
    WHERE outcome <> 'offloaded' AND reason NOT LIKE '%under 2 ms' ORDER BY not_offloaded_ms DESC LIMIT 5;

    SELECT * INTO device FROM gpu.devices;
    IF NOT FOUND THEN RETURN; END IF;
    SELECT * INTO needed FROM gpu.read_working_set();
    lacks_room := needed.bytes > device.cache_allowed;
    RETURN QUERY SELECT 'memory',
        format('The columns that these statements read take %s. The cache holds %s of them, and has room for %s.',
               pg_size_pretty(needed.bytes), pg_size_pretty(needed.cached_bytes), pg_size_pretty(device.cache_allowed)),
        CASE WHEN lacks_room THEN round(work.cache_saving) END, needed.bytes, needed.bytes > needed.cached_bytes,
        -- Columns may take three quarters of the limit, and should have room to grow by a fifth.
        CASE WHEN lacks_room THEN format('Set pg_gpu.host_memory_limit to %sMB, and restart. That would have saved about %s ms.',
                                         ceil((needed.host_memory_limit + (1.2 * needed.bytes - device.cache_allowed) / 0.75) / (1 << 20)),
                                         round(work.cache_saving))
             WHEN device.kind <> 'host' AND needed.host_bytes > 0
             THEN format('%s of them lie in host memory, which a GPU reads more slowly than its own. '
                         'Raise pg_gpu.memory_limit, if the GPU has more.', pg_size_pretty(needed.host_bytes))
             ELSE 'A larger cache would bring nothing.' END;
    RETURN QUERY SELECT 'working memory', 'Runs that did not fit the memory, and so worked in pieces, took this long.',
                        round(work.out_of_core), NULL::bigint, false,
                        format('Raise pg_gpu.memory_limit beyond its %s, and restart.', pg_size_pretty(device.memory_allowed))
    WHERE work.out_of_core > 0;

    gpu_saving := work.gpu_saving + CASE WHEN lacks_room THEN work.cache_saving ELSE 0 END;
    -- By default, columns may take two fifths of a GPU.
    gpu_bytes := 2.5 * needed.bytes + (1 << 30);
    RETURN QUERY SELECT 'gpu', format('With a GPU like the H100 or H200, these runs would have taken about %s ms instead of %s ms.',
                                      round(work.taken - gpu_saving), round(work.taken)),
        round(gpu_saving), gpu_bytes, true,
        CASE WHEN gpu_saving < work.taken / 10 THEN 'A GPU would bring these runs little.'
             ELSE format('It should have at least %s of memory.', pg_size_pretty(gpu_bytes)) END
    WHERE device.kind = 'host';
END $$;
COMMENT ON FUNCTION gpu.advise IS 'what pg_gpu has saved, what stays native, and what memory or a GPU would bring';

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
