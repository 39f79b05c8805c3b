-- Latency percentiles of the most requested pages.
SELECT path, count(*) AS requests,
       round((percentile_cont(0.5) WITHIN GROUP (ORDER BY latency_ms))::numeric, 3) AS p50,
       round((percentile_cont(0.9) WITHIN GROUP (ORDER BY latency_ms))::numeric, 3) AS p90,
       percentile_disc(0.99) WITHIN GROUP (ORDER BY latency_ms) AS p99,
       max(latency_ms) AS worst
FROM events
WHERE latency_ms IS NOT NULL
GROUP BY path
ORDER BY requests DESC, path
LIMIT 10;
