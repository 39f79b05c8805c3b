-- Purchases that the product tracked, reconciled with invoices by account and month.
WITH tracked AS (
    SELECT account_id, date_trunc('month', occurred_at)::date AS month, sum(revenue) AS total
    FROM events
    WHERE kind = 'purchase'
    GROUP BY 1, 2
), billed AS (
    SELECT account_id, date_trunc('month', issued_on)::date AS month, sum(amount) AS total
    FROM invoices
    WHERE issued_on >= '2025-01-01' AND status <> 'void'
    GROUP BY 1, 2
)
SELECT month,
       count(*) FILTER (WHERE b.total IS NULL) AS only_tracked,
       count(*) FILTER (WHERE t.total IS NULL) AS only_billed,
       count(t.total + b.total) AS in_both,
       sum(abs(coalesce(t.total, 0) - coalesce(b.total, 0))) AS discrepancy
FROM tracked t
FULL JOIN billed b USING (account_id, month)
GROUP BY month
ORDER BY month;
