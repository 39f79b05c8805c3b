SELECT item, count(*), sum(amount) AS revenue
FROM order_lines
GROUP BY item ORDER BY revenue DESC, item LIMIT 20
