-- Tickets that followed an error in their account within a day, and whether it stayed a customer.
SELECT t.priority, last_error.path IS NOT NULL AS after_an_error,
       count(*) AS tickets,
       count(*) FILTER (WHERE last_error.path LIKE '/projects/%') AS in_projects,
       round(avg(t.satisfaction), 2) AS mean_rating,
       count(DISTINCT t.account_id) FILTER (WHERE a.churned_at > t.opened_at) AS accounts_lost
FROM tickets t
JOIN accounts a ON a.id = t.account_id
LEFT JOIN LATERAL (
    SELECT e.path
    FROM events e
    WHERE e.account_id = t.account_id AND e.kind = 'error'
      AND e.occurred_at BETWEEN t.opened_at - interval '1 day' AND t.opened_at
    ORDER BY e.occurred_at DESC, e.id DESC
    LIMIT 1
) AS last_error ON true
GROUP BY 1, 2
ORDER BY 1, 2;
