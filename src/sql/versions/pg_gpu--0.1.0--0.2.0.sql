\echo Use "ALTER EXTENSION pg_gpu UPDATE" to load this file. \quit

-- A section for each file of src/sql that has changed, in the Makefile's order. Replace or alter an
-- object rather than drop it, so that users' grants and views stay.

-- watching.sql

CREATE FUNCTION gpu.read_native_stats(OUT native_runs bigint, OUT missed_deadlines bigint)
AS 'MODULE_PATHNAME', 'pg_gpu_read_native_stats' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE OR REPLACE VIEW gpu.stats AS SELECT * FROM gpu.read_stats(), gpu.read_native_stats();

CREATE FUNCTION gpu.read_cache_used() RETURNS bigint
AS 'MODULE_PATHNAME', 'pg_gpu_read_cache_used' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE OR REPLACE VIEW gpu.devices AS SELECT *, gpu.read_cache_used() AS cache_used FROM gpu.read_devices();

CREATE FUNCTION gpu.read_workload(
    OUT dbid oid,
    OUT userid oid,
    OUT queryid bigint,
    OUT statement bigint,
    OUT query text,
    OUT is_offloaded boolean,
    OUT reason text,
    OUT runs bigint,
    OUT milliseconds double precision,
    OUT lost_ms double precision,
    OUT measured_saving_ms double precision,
    OUT estimated_saving_ms double precision,
    OUT gpu_saving_ms double precision)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_gpu_read_workload' LANGUAGE C VOLATILE ROWS 100;

CREATE OR REPLACE VIEW gpu.statements AS
SELECT dbid, userid, queryid,
       coalesce(sum(fragments) FILTER (WHERE fallback_reason IS NULL), 0)::bigint AS device_runs,
       coalesce(sum(device_ms), 0) AS device_ms,
       coalesce(sum(fragments) FILTER (WHERE fallback_reason IS NOT NULL), 0)::bigint AS fallbacks,
       jsonb_object_agg(fallback_reason, fragments) FILTER (WHERE fallback_reason IS NOT NULL)
           AS fallback_reasons,
       coalesce(sum(runs) FILTER (WHERE native_reason IS NOT NULL), 0)::bigint AS native_runs,
       coalesce(sum(ms) FILTER (WHERE native_reason IS NOT NULL), 0) AS native_ms,
       jsonb_object_agg(native_reason, runs) FILTER (WHERE native_reason IS NOT NULL)
           AS native_reasons,
       coalesce(sum(lost_ms), 0) AS lost_ms,
       coalesce(sum(saved_ms), 0) AS saved_ms,
       coalesce(bool_or(is_estimate), false) AS saved_is_estimate
FROM (SELECT dbid, userid, queryid, fallback_reason, fragments, milliseconds AS device_ms,
             NULL AS native_reason, NULL AS runs, NULL AS ms, NULL AS lost_ms, NULL AS saved_ms,
             NULL AS is_estimate
      FROM gpu.read_statements()
      UNION ALL
      SELECT dbid, userid, queryid, NULL, NULL, NULL, CASE WHEN NOT is_offloaded THEN reason END,
             sum(runs), sum(milliseconds), sum(lost_ms), sum(measured_saving_ms + estimated_saving_ms),
             bool_or(estimated_saving_ms <> 0)
      FROM gpu.read_workload() GROUP BY dbid, userid, queryid, 7) AS counts
GROUP BY dbid, userid, queryid;
COMMENT ON VIEW gpu.statements IS 'runs, times and reasons by query id, on a device and natively';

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
    needed bigint;
    is_full boolean;
    spilled bigint := (SELECT runs_in_pieces FROM gpu.stats);
BEGIN
    SELECT * INTO device FROM gpu.devices;
    SELECT coalesce(sum(w.runs) FILTER (WHERE is_offloaded), 0) AS offloaded,
           coalesce(sum(w.runs), 0) AS runs, sum(w.milliseconds) AS taken, sum(lost_ms) AS lost,
           sum(measured_saving_ms + estimated_saving_ms) AS saved,
           bool_or(estimated_saving_ms <> 0) AS is_guessed, sum(gpu_saving_ms) AS gpu_saving,
           coalesce(sum(w.milliseconds) FILTER (WHERE reason LIKE '%not cached%'), 0) AS uncached
    INTO work FROM gpu.read_workload() AS w;
    IF work.runs = 0 THEN
        RETURN QUERY SELECT 'time saved', 'No costly statement has been counted yet.', NULL::float8, NULL::bigint, false,
                            'Run your usual workload with pg_gpu.offload = auto, and ask again.';
        RETURN;
    END IF;

    RETURN QUERY SELECT 'time saved',
        format('%s of %s costly runs were offloaded. All took %s ms together.', work.offloaded, work.runs, round(work.taken)),
        round(work.saved), NULL::bigint, work.is_guessed,
        CASE WHEN work.is_guessed THEN 'Some of these statements had never run natively, so their native time is a prediction.' END;
    RETURN QUERY SELECT 'time lost', 'Trials, hedges and runs that a device did not finish took this long.',
                        round(work.lost), NULL::bigint, false, NULL WHERE work.lost >= 1;
    RETURN QUERY SELECT CASE WHEN bool_or(is_offloaded) THEN 'partly native' ELSE 'stays native' END,
                        coalesce(nullif(max(w.query), ''), '(a statement inside another, or in a function)'),
                        round(sum(w.milliseconds)), NULL::bigint, false, (array_agg(reason ORDER BY w.milliseconds DESC))[1]
                 FROM gpu.read_workload() AS w WHERE reason IS NULL OR reason NOT LIKE '%under 2 ms' GROUP BY dbid, statement
                 HAVING bool_and(reason IS NOT NULL) ORDER BY 3 DESC LIMIT 5;
    IF device IS NULL THEN RETURN; END IF;

    -- In a full cache, a table's missing pages are taken for ones that found no room.
    is_full := device.cache_used > 0.9 * device.cache_allowed;
    SELECT device.cache_used + coalesce(sum(c.bytes / greatest(current_share, 0.1) - c.bytes) FILTER (WHERE is_full), 0)
    INTO needed FROM gpu.cache AS c;
    RETURN QUERY SELECT 'memory',
        format('The cache holds %s, and may hold %s.', pg_size_pretty(device.cache_used), pg_size_pretty(device.cache_allowed)),
        CASE WHEN is_full THEN round(work.uncached) END, needed, is_full,
        CASE WHEN is_full THEN format('Raise pg_gpu.host_memory_limit, to make room for about %s of columns. The time is that of '
                                      'statements which ran natively for want of them.', pg_size_pretty(needed))
             WHEN spilled > 0 THEN format('%s runs did not fit the working memory. Raise pg_gpu.memory_limit to speed them up.', spilled)
             ELSE 'More memory would bring nothing.' END;
    -- By default, columns may take two fifths of a GPU.
    needed := 2.5 * needed + (1 << 30);
    RETURN QUERY SELECT 'gpu', format('A GPU like the H100 or H200 would have saved about %s%% of the time of these runs.',
                                      round(100 * work.gpu_saving / work.taken)),
        round(work.gpu_saving), needed, true, format('It should have at least %s of memory.', pg_size_pretty(needed))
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
