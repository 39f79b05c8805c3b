-- Addresses of one shape. The pattern spans the whole text, since DuckDB's ~ asks for that.
SELECT status, count(*) AS views
FROM views
WHERE url ~ '^https://www\.[a-z]+[0-9]{1,3}\.example/(music|river)/.*-[0-9]*7$'
GROUP BY status
ORDER BY status;
