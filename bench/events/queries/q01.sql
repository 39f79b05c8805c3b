-- Daily active users in March, by the day in New York, across the change to summer time.
SELECT (occurred_at AT TIME ZONE 'America/New_York')::date AS day,
       count(DISTINCT user_id) AS active_users,
       count(DISTINCT session_id) AS sessions,
       count(*) AS events
FROM events
WHERE occurred_at >= '2025-03-01 00:00-05' AND occurred_at < '2025-04-01 00:00-04'
GROUP BY 1
ORDER BY 1;
