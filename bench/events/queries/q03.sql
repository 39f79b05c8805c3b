-- Weekly retention of the users who signed up in the first quarter.
WITH cohorts AS (
    SELECT id, date_trunc('week', signed_up_at)::date AS cohort
    FROM users
    WHERE signed_up_at >= '2025-01-06' AND signed_up_at < '2025-03-31'
), sizes AS (
    SELECT cohort, count(*) AS size FROM cohorts GROUP BY cohort
), activity AS (
    SELECT DISTINCT c.id, c.cohort, (e.occurred_at::date - c.cohort) / 7 AS week
    FROM cohorts c
    JOIN events e ON e.user_id = c.id
)
SELECT a.cohort, a.week, count(*) AS retained, round(100.0 * count(*) / s.size, 1) AS percent
FROM activity a
JOIN sizes s USING (cohort)
WHERE a.week <= 8
GROUP BY a.cohort, a.week, s.size
ORDER BY a.cohort, a.week;
