-- The slowest of the busy domains.
SELECT regexp_replace(url, '^https://(www\.)?([^/]+)/.*$', '\2') AS domain, max(load_ms) AS slowest, count(*) AS views
FROM views
GROUP BY 1
HAVING count(*) > 20
ORDER BY slowest DESC, min(id)
LIMIT 10;
