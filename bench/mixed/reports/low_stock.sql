SELECT warehouse, count(*), sum(l.quantity), sum(amount)
FROM order_lines l JOIN stock s USING (warehouse, item)
WHERE s.quantity < 25
GROUP BY warehouse ORDER BY warehouse
