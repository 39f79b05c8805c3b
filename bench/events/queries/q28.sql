-- The longest streaks of days on which a user was active.
WITH days AS (
    SELECT DISTINCT user_id, occurred_at::date AS day FROM events WHERE user_id IS NOT NULL
), islands AS (
    SELECT user_id, day, day - (row_number() OVER (PARTITION BY user_id ORDER BY day))::integer AS island
    FROM days
), streaks AS (
    SELECT user_id, min(day) AS first_day, count(*) AS days FROM islands GROUP BY user_id, island
)
SELECT dense_rank() OVER (ORDER BY s.days DESC) AS place, u.full_name, u.email, s.first_day, s.days
FROM streaks s
JOIN users u ON u.id = s.user_id
ORDER BY s.days DESC, u.full_name, u.email, s.first_day
LIMIT 15;
