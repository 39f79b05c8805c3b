-- Daily revenue in the second quarter, with its running total and a seven-day average.
SELECT occurred_at::date AS day,
       sum(revenue) AS revenue,
       sum(sum(revenue)) OVER (ORDER BY occurred_at::date) AS running_total,
       round(avg(sum(revenue)) OVER (ORDER BY occurred_at::date ROWS BETWEEN 6 PRECEDING AND CURRENT ROW), 2)
           AS weekly_average
FROM events
WHERE kind = 'purchase' AND occurred_at >= '2025-04-01' AND occurred_at < '2025-07-01'
GROUP BY occurred_at::date
ORDER BY day;
