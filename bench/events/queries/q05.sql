-- The three busiest accounts of each plan.
SELECT plan, place, name, events
FROM (
    SELECT a.plan, a.name, count(*) AS events,
           row_number() OVER (PARTITION BY a.plan ORDER BY count(*) DESC, a.name) AS place
    FROM events e
    JOIN accounts a ON a.id = e.account_id
    WHERE a.churned_at IS NULL
    GROUP BY a.plan, a.id, a.name
) AS ranked
WHERE place <= 3
ORDER BY plan, place;
