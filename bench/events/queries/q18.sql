-- Whom to call at the accounts that owe the most.
SELECT a.name, owed.total,
       string_agg(u.full_name, ', ' ORDER BY u.full_name, u.id) AS admins,
       min(u.email) AS first_address
FROM accounts a
JOIN (SELECT account_id, sum(amount) AS total FROM invoices WHERE status = 'open' GROUP BY 1) AS owed
  ON owed.account_id = a.id
JOIN users u ON u.account_id = a.id AND u.is_admin
GROUP BY a.id, a.name, owed.total
ORDER BY owed.total DESC, a.name
LIMIT 20;
