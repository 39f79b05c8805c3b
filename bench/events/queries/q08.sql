-- Paid invoices by currency and plan, with subtotals.
SELECT i.currency, a.plan, grouping(i.currency, a.plan) AS level,
       count(*) AS invoices, count(DISTINCT a.id) AS accounts,
       sum(i.amount) AS billed, round(avg(i.amount), 2) AS mean_invoice
FROM invoices i
JOIN accounts a ON a.id = i.account_id
WHERE i.status = 'paid'
GROUP BY ROLLUP (i.currency, a.plan)
ORDER BY i.currency NULLS LAST, a.plan NULLS LAST;
