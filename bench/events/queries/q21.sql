-- The editor experiment: time on a page and latency, with their spread.
SELECT properties ->> 'variant' AS variant, device,
       count(*) AS views,
       round(avg(extract(epoch FROM duration)), 2) AS mean_seconds,
       round(stddev(extract(epoch FROM duration)), 2) AS stddev_seconds,
       round(stddev_pop(latency_ms)::numeric, 2) AS stddev_latency,
       round(corr(latency_ms, extract(epoch FROM duration))::numeric, 3) AS correlation
FROM events
WHERE kind = 'page_view' AND (properties ->> 'variant') IS NOT NULL
GROUP BY 1, 2
ORDER BY 1, 2;
