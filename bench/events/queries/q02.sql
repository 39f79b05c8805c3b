-- The activation funnel: users who viewed a page, then made a project, then invited, then paid.
WITH firsts AS (
    SELECT user_id,
           min(occurred_at) FILTER (WHERE kind = 'page_view') AS viewed_at,
           min(occurred_at) FILTER (WHERE kind = 'create_project') AS created_at,
           min(occurred_at) FILTER (WHERE kind = 'invite') AS invited_at,
           max(occurred_at) FILTER (WHERE kind = 'purchase') AS paid_at
    FROM events
    WHERE user_id IS NOT NULL
    GROUP BY user_id
)
SELECT count(viewed_at) AS viewed,
       count(*) FILTER (WHERE created_at > viewed_at) AS created,
       count(*) FILTER (WHERE created_at > viewed_at AND invited_at > created_at) AS invited,
       count(*) FILTER (WHERE created_at > viewed_at AND invited_at > created_at
                          AND paid_at BETWEEN invited_at AND invited_at + interval '30 days') AS paid
FROM firsts;
