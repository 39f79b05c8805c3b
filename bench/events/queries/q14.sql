-- Users who were active or wrote to support in April, and have not been active since.
SELECT u.time_zone, count(*) AS lost_users
FROM (
    SELECT user_id FROM events WHERE occurred_at >= '2025-04-01' AND occurred_at < '2025-05-01'
    UNION
    SELECT reporter_id FROM tickets WHERE opened_at >= '2025-04-01' AND opened_at < '2025-05-01'
    EXCEPT
    SELECT user_id FROM events WHERE occurred_at >= '2025-05-01'
) AS lost
JOIN users u ON u.id = lost.user_id
GROUP BY u.time_zone
ORDER BY lost_users DESC, u.time_zone;
