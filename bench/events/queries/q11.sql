-- Users by the furthest stage that they have reached.
SELECT CASE WHEN EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.id AND e.kind = 'purchase') THEN 'customer'
            WHEN EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.id AND e.kind IN ('invite', 'create_project'))
                THEN 'activated'
            WHEN EXISTS (SELECT 1 FROM tickets t WHERE t.reporter_id = u.id) THEN 'asked for help'
            ELSE 'idle' END AS stage,
       count(*) AS users,
       round(100.0 * count(*) / (SELECT count(*) FROM users WHERE deleted_at IS NULL), 2) AS percent
FROM users u
WHERE u.deleted_at IS NULL
GROUP BY 1
ORDER BY 1;
