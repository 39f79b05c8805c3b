-- Sessions and revenue by marketing channel.
SELECT coalesce(properties -> 'utm' ->> 'source', '(direct)') AS source,
       coalesce(properties -> 'utm' ->> 'medium', '(none)') AS medium,
       count(DISTINCT session_id) AS sessions,
       coalesce(sum(revenue), 0) AS revenue,
       round(sum(revenue) / nullif(count(DISTINCT session_id), 0), 2) AS revenue_per_session
FROM events
GROUP BY 1, 2
ORDER BY sessions DESC, 1, 2;
