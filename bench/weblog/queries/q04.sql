-- Views that a campaign brought.
SELECT count(*) AS views, max(load_ms) AS slowest
FROM views
WHERE url LIKE '%utm_source=Coffee%';
