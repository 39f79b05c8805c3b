-- What was bought while each campaign ran. Campaigns overlap.
SELECT c.name, c.budget, count(e.id) AS purchases, count(DISTINCT e.account_id) AS buyers,
       round(sum(e.revenue) / c.budget, 3) AS return_on_budget
FROM campaigns c
LEFT JOIN events e ON e.occurred_at >= c.starts_at AND e.occurred_at < c.ends_at AND e.kind = 'purchase'
GROUP BY c.id, c.name, c.budget
ORDER BY c.id;
