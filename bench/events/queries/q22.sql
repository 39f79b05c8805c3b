-- A heat map of use, by weekday and part of the day in each user's own time zone.
SELECT extract(isodow FROM e.occurred_at AT TIME ZONE u.time_zone) AS weekday,
       extract(hour FROM e.occurred_at AT TIME ZONE u.time_zone)::integer / 6 * 6 AS from_hour,
       count(*) AS events,
       round(100.0 * count(*) / sum(count(*)) OVER (), 2) AS percent
FROM events e
JOIN users u ON u.id = e.user_id
WHERE e.occurred_at >= '2025-06-01'
GROUP BY 1, 2
ORDER BY 1, 2;
