-- Sessions rebuilt from pauses of over ten minutes, by their number of events.
WITH marked AS (
    SELECT user_id, id, occurred_at,
           CASE WHEN occurred_at - lag(occurred_at) OVER (PARTITION BY user_id ORDER BY occurred_at, id)
                     <= interval '10 minutes' THEN 0 ELSE 1 END AS starts_session
    FROM events
    WHERE user_id IS NOT NULL AND occurred_at >= '2025-05-01'
), numbered AS (
    SELECT user_id, occurred_at,
           sum(starts_session) OVER (PARTITION BY user_id ORDER BY occurred_at, id) AS session_number
    FROM marked
), sessions AS (
    SELECT count(*) AS events, max(occurred_at) - min(occurred_at) AS length
    FROM numbered
    GROUP BY user_id, session_number
)
SELECT least(events, 10) AS events, count(*) AS sessions,
       round(avg(extract(epoch FROM length))) AS mean_seconds
FROM sessions
GROUP BY 1
ORDER BY 1;
