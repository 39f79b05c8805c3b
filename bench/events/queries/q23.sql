-- The commonest steps from one page to the next, with project numbers masked.
WITH steps AS (
    SELECT regexp_replace(split_part(path, '?', 1), '[0-9]+', ':id') AS page,
           lead(regexp_replace(split_part(path, '?', 1), '[0-9]+', ':id'), 1, '(exit)')
               OVER (PARTITION BY session_id ORDER BY occurred_at, id) AS next_page
    FROM events
    WHERE kind = 'page_view'
)
SELECT page, next_page, count(*) AS steps
FROM steps
WHERE page <> next_page
GROUP BY page, next_page
ORDER BY steps DESC, page, next_page
LIMIT 20;
