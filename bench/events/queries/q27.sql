-- Traffic by browser and device, with every subtotal.
SELECT coalesce(properties ->> 'browser', 'other') AS browser, coalesce(device, 'unknown') AS device,
       count(*) AS events,
       count(DISTINCT user_id) AS users,
       round(100.0 * sum(CASE WHEN kind = 'error' THEN 1 ELSE 0 END) / count(*), 2) AS error_percent,
       sum(duration) AS time_on_pages
FROM events
WHERE occurred_at >= timestamptz '2025-07-01' - interval '90 days'
GROUP BY CUBE (1, 2)
ORDER BY 1 NULLS LAST, 2 NULLS LAST;
