SELECT category, sum(quantity), sum(amount)
FROM order_lines JOIN items ON id = item
WHERE price > 20
GROUP BY category ORDER BY category
