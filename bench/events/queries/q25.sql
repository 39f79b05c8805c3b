-- What customers with the git integration search for, and how often they find nothing.
SELECT lower(trim(e.properties ->> 'query')) AS term,
       count(*) AS searches,
       round(avg((e.properties ->> 'results')::integer), 1) AS mean_results,
       count(*) FILTER (WHERE e.properties @> '{"results": 0}') AS without_results,
       array_agg(DISTINCT e.device ORDER BY e.device) AS devices
FROM events e
WHERE e.properties ? 'query'
  AND e.account_id IN (SELECT id FROM accounts WHERE settings -> 'integrations' ? 'git')
GROUP BY 1
HAVING count(*) >= 3
ORDER BY searches DESC, term;
