-- How unevenly use is spread: users in ten equal groups by their number of events.
SELECT decile, count(*) AS users, min(events) AS least, max(events) AS most,
       bool_or(has_paid) AS any_paid, bool_and(has_paid) AS all_paid
FROM (
    SELECT count(*) AS events, bool_or(kind = 'purchase') AS has_paid,
           ntile(10) OVER (ORDER BY count(*) DESC, user_id) AS decile
    FROM events
    WHERE user_id IS NOT NULL
    GROUP BY user_id
) AS per_user
GROUP BY decile
ORDER BY decile;
