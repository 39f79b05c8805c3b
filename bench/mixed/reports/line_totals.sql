SELECT line, count(*), sum(quantity), sum(amount), avg(amount)
FROM order_lines
WHERE delivered_at IS NOT NULL
GROUP BY line ORDER BY line
