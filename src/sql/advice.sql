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
    spilled bigint := (SELECT runs_in_pieces FROM gpu.stats);
BEGIN
    SELECT * INTO device FROM gpu.devices;
    SELECT coalesce(sum(w.runs) FILTER (WHERE native_reason IS NULL), 0) AS offloaded,
           coalesce(sum(w.runs), 0) AS runs, sum(w.milliseconds) AS taken, sum(lost_ms) AS lost,
           sum(measured_saving_ms + estimated_saving_ms) AS saved,
           bool_or(estimated_saving_ms <> 0) AS is_guessed, sum(gpu_saving_ms) AS gpu_saving,
           coalesce(sum(w.milliseconds) FILTER (WHERE native_reason LIKE '%not cached%'), 0) AS uncached
    INTO work FROM gpu.read_workload() AS w;
    IF work.runs = 0 THEN
        RETURN QUERY SELECT 'time saved', 'No costly statement has been counted yet.', NULL::float8, NULL::bigint, false,
                            'Run your usual workload with pg_gpu.offload = auto, and ask again.';
        RETURN;
    END IF;

    RETURN QUERY SELECT 'time saved',
        format('%s of %s costly runs were offloaded. All took %s ms together.', work.offloaded, work.runs, round(work.taken)),
        work.saved, NULL::bigint, work.is_guessed,
        CASE WHEN work.is_guessed THEN 'Run a statement once with pg_gpu.offload = off to have its saving measured.' END;
    RETURN QUERY SELECT 'time lost', 'Trials, hedges and runs that a device did not finish took this long.',
                        work.lost, NULL::bigint, false, NULL WHERE work.lost > 0;
    RETURN QUERY SELECT 'stays native', min(w.query), sum(w.milliseconds), NULL::bigint, false,
                        (array_agg(native_reason ORDER BY w.milliseconds DESC))[1]
                 FROM gpu.read_workload() AS w GROUP BY dbid, statement
                 HAVING bool_and(native_reason IS NOT NULL) ORDER BY 3 DESC LIMIT 5;
    IF device IS NULL THEN RETURN; END IF;

    -- A table that has only partly found room would need that much more.
    SELECT greatest(device.cache_used, sum(c.bytes / greatest(current_share, 0.01))) INTO needed FROM gpu.cache AS c;
    RETURN QUERY SELECT 'memory',
        format('The columns in use need about %s. The cache holds %s, and may hold %s.', pg_size_pretty(needed),
               pg_size_pretty(device.cache_used), pg_size_pretty(device.cache_allowed)),
        CASE WHEN is_short THEN work.uncached END, needed, true,
        CASE WHEN is_short THEN 'Raise pg_gpu.host_memory_limit. The time is that of statements which ran natively for want of cached columns.'
             WHEN spilled > 0 THEN format('%s runs did not fit the working memory. Raise pg_gpu.memory_limit to speed them up.', spilled)
             ELSE 'More memory would bring nothing.' END
    FROM (SELECT needed > 0.9 * device.cache_allowed) AS cache (is_short);
    -- Beside the columns, a GPU needs room for hash tables and for its CUDA context.
    RETURN QUERY SELECT 'gpu', format('A GPU like the H100 would have saved about %s%% of the time of these runs.',
                                      round(100 * work.gpu_saving / work.taken)),
        work.gpu_saving, 2 * needed + (1::bigint << 30), true,
        format('It should have at least %s of memory.', pg_size_pretty(2 * needed + (1::bigint << 30)))
    WHERE device.kind = 'host';
END $$;
COMMENT ON FUNCTION gpu.advise IS 'what pg_gpu has saved, what stays native, and what memory or a GPU would bring';
