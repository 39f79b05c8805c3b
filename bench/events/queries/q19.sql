-- Server errors by the hour over a week, with zeros for the hours that had none.
SELECT hours.hour AT TIME ZONE 'UTC' AS hour, coalesce(errors.total, 0) AS errors
FROM generate_series(timestamptz '2025-06-09', timestamptz '2025-06-15 23:00', interval '1 hour') AS hours (hour)
LEFT JOIN (
    SELECT date_trunc('hour', occurred_at) AS hour, count(*) AS total
    FROM events
    WHERE kind = 'error' AND (properties ->> 'status')::integer >= 500
      AND occurred_at >= '2025-06-09' AND occurred_at < '2025-06-16'
    GROUP BY 1
) AS errors ON errors.hour = hours.hour
ORDER BY 1;
