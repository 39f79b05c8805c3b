-- The commonest searches, each with the first of its pages and titles.
SELECT search, count(*) AS views, min(url) AS url, min(title) AS title
FROM views
WHERE search <> ''
GROUP BY search
ORDER BY views DESC, min(id)
LIMIT 10;
