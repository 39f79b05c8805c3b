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
