SELECT region, segment, count(*), sum(amount)
FROM order_lines l
JOIN orders o ON (o.district, o.number) = (l.district, l.order_number)
JOIN customers c ON (c.district, c.number) = (o.district, o.customer)
JOIN warehouses w ON w.id = l.warehouse
WHERE placed_at >= current_date - 180
GROUP BY region, segment ORDER BY region, segment
