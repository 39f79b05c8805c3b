-- Users of paying accounts who did nothing in June.
SELECT a.plan, count(*) AS dormant_users, count(*) FILTER (WHERE u.is_admin) AS dormant_admins
FROM users u
JOIN accounts a ON a.id = u.account_id
WHERE a.plan > 'free'
  AND u.deleted_at IS NULL
  AND u.id NOT IN (SELECT user_id FROM events
                   WHERE occurred_at >= '2025-06-01' AND kind <> 'page_view' AND user_id IS NOT NULL)
GROUP BY a.plan
ORDER BY a.plan;
