-- Views whose title begins with the first word that was searched for, in any case.
SELECT country, count(*) AS views
FROM views
WHERE search <> '' AND starts_with(lower(title), lower(split_part(search, ' ', 1)))
GROUP BY country
ORDER BY country;
