-- Support topics from the tickets' subjects, without those of test users.
SELECT CASE WHEN t.subject ~* 'log ?in|password|sso' THEN 'access'
            WHEN t.subject ILIKE ANY (ARRAY['%invoice%', '%billing%', '%refund%']) THEN 'billing'
            WHEN t.subject ~ 'Error [45][0-9]{2}' OR t.subject ILIKE '%slow%' THEN 'fault'
            ELSE 'other' END AS topic,
       count(*) AS tickets,
       max(t.priority) AS highest_priority,
       mode() WITHIN GROUP (ORDER BY t.satisfaction) AS usual_rating,
       date_trunc('minute', avg(t.resolved_at - t.opened_at)) AS mean_time_to_resolve
FROM tickets t
LEFT JOIN users u ON u.id = t.reporter_id
WHERE u.email IS NULL OR u.email !~ '^qa_|\+test'
GROUP BY 1
ORDER BY tickets DESC, topic;
