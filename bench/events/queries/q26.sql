-- Invoices of over three times their account's earlier average, in dollars.
SELECT i.id, i.issued_on, i.currency, i.amount, round(i.amount * rates.dollars, 2) AS dollars
FROM invoices i
JOIN (VALUES ('USD', 1), ('EUR', 1.08), ('GBP', 1.27), ('JPY', 0.0067)) AS rates (currency, dollars)
  ON rates.currency = i.currency
WHERE i.amount > 3 * (SELECT avg(earlier.amount) FROM invoices earlier
                      WHERE earlier.account_id = i.account_id AND earlier.issued_on < i.issued_on
                        AND earlier.status = 'paid')
ORDER BY 5 DESC, i.id
LIMIT 20;
