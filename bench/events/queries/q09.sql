-- Where users were last seen.
SELECT kind, coalesce(device, 'unknown') AS device, count(*) AS users
FROM (
    SELECT DISTINCT ON (user_id) user_id, kind, device
    FROM events
    WHERE user_id IS NOT NULL
    ORDER BY user_id, occurred_at DESC, id DESC
) AS latest
GROUP BY 1, 2
ORDER BY users DESC, 1, 2;
