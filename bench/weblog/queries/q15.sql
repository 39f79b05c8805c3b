-- Views that came from another page of the same site.
SELECT count(*) AS views
FROM views
WHERE strpos(url, split_part(referrer, '/', 3)) > 0;
