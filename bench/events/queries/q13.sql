-- Accounts whose use grew or shrank from one month to the next.
WITH monthly AS (
    SELECT account_id, date_trunc('month', occurred_at) AS month, count(*) AS events
    FROM events
    WHERE account_id IS NOT NULL
    GROUP BY 1, 2
)
SELECT cur.month::date AS month,
       count(*) FILTER (WHERE prev.events IS NULL) AS new_or_back,
       count(*) FILTER (WHERE cur.events > prev.events * 1.2) AS growing,
       count(*) FILTER (WHERE cur.events < prev.events * 0.8) AS shrinking,
       sum(cur.events - coalesce(prev.events, 0)) AS net_change
FROM monthly cur
LEFT JOIN monthly prev ON prev.account_id = cur.account_id AND prev.month = cur.month - interval '1 month'
GROUP BY cur.month
ORDER BY cur.month;
