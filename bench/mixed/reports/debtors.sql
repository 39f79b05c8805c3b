SELECT segment, count(*), sum(balance)
FROM customers c
WHERE balance > (SELECT avg(balance) FROM customers WHERE balance > 0)
  AND EXISTS (SELECT FROM orders o
              WHERE (o.district, o.customer) = (c.district, c.number)
                AND placed_at >= current_date - 120)
GROUP BY segment ORDER BY segment
