SELECT count(*), sum(amount)
FROM order_lines
WHERE delivered_at >= current_date - 90 AND quantity BETWEEN 3 AND 8
