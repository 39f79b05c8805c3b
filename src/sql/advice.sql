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
