-- The titles under one letter.
SELECT count(*) AS views, count(DISTINCT visitor_id) AS visitors
FROM views
WHERE title >= 'm' AND title < 'n';
