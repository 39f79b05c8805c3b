-- The latest activity of enterprise accounts, from three tables.
SELECT date_trunc('second', feed.happened_at AT TIME ZONE 'Europe/Berlin') AS berlin_time,
       a.name, feed.source, feed.summary
FROM (
    SELECT account_id, occurred_at AS happened_at, 'product' AS source, id, kind::text || ' on ' || path AS summary
    FROM events
    WHERE kind IN ('invite', 'export', 'purchase')
    UNION ALL
    SELECT account_id, opened_at, 'support', id, left(subject, 20) FROM tickets
    UNION ALL
    SELECT account_id, paid_at, 'billing', id, upper(status) || ' in ' || currency
    FROM invoices
    WHERE paid_at < '2025-07-01'
) AS feed
JOIN accounts a ON a.id = feed.account_id
WHERE a.plan = 'enterprise'
ORDER BY feed.happened_at DESC, feed.source, feed.id
LIMIT 50;
