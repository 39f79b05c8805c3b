SELECT o.district, o.number, o.placed_at, sum(amount) AS total
FROM orders o JOIN order_lines l ON (l.district, l.order_number) = (o.district, o.number)
WHERE carrier IS NULL
GROUP BY o.district, o.number, o.placed_at ORDER BY total DESC, o.district, o.number LIMIT 20
