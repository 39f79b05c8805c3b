\pset format unaligned
\pset tuples_only on

CREATE TABLE documents (id int, doc jsonb, title varchar(40), body text) PARTITION BY RANGE (id);
CREATE TABLE documents_low PARTITION OF documents FOR VALUES FROM (0) TO (5000);
CREATE TABLE documents_high (body text, gone int, title varchar(40), doc jsonb, id int);
ALTER TABLE documents_high DROP gone;
ALTER TABLE documents ATTACH PARTITION documents_high DEFAULT;
INSERT INTO documents
SELECT n, CASE WHEN n % 50 <> 0 THEN jsonb_build_object('n', CASE WHEN n % 7 = 0 THEN 'none' ELSE n::text END,
  'tags', jsonb_build_array(n % 3, 'é' || n % 4), 'price', n * 0.25) END, 'Tïtle ' || md5(n::text), repeat('é', n % 1000 / 3) || n
FROM generate_series(1, 10000) n;
ANALYZE documents;

SELECT verify_who($$SELECT doc -> 'tags' ->> 1, count(*), sum((doc -> 'price')::numeric), count(doc['tags'][0]) FROM documents
  WHERE doc @> '{"tags": [1]}' AND doc ? 'n' GROUP BY 1$$);
SELECT verify_who($$SELECT count(*), count(DISTINCT upper(title)) FROM documents WHERE regexp_count(title, '[0-9]{5}') > 0 OR initcap(title) = ''$$);
-- Neither the documents nor the titles themselves are cached.
SELECT DISTINCT column_name, encoding LIKE 'derived, %' FROM gpu.cache WHERE relation::text LIKE 'documents%' ORDER BY 1;
SELECT plan_of($$SELECT count(*) FROM documents WHERE regexp_count(title, '[0-9]{5}') > 0$$, 'ANALYZE') @? '$.**."Heap Pages Read" ? (@ > 0)';

-- An error counts only where the query reaches it.
SELECT verify_who($$SELECT sum((doc ->> 'n')::int) FROM documents WHERE id % 7 <> 0$$);
SELECT verify_who($$SELECT sum(CASE WHEN doc ->> 'n' <> 'none' THEN (doc ->> 'n')::int END) FROM documents$$);
SELECT verify_who($$SELECT sum((doc ->> 'n')::int) FROM documents$$);
SELECT verify_who($$SELECT count(*) FROM documents WHERE id < 0 AND regexp_count(title, '(') > 0$$);
-- Rows that an outer join makes up have no document.
SELECT verify_who($$SELECT coalesce(doc ->> 'n', 'no row'), count(*) FROM groups LEFT JOIN documents ON id = grp * 1500 GROUP BY 1$$);
-- They follow the table.
UPDATE documents SET doc = '{"tags": [1, "new"], "n": 0}' WHERE id % 500 = 1;
SELECT verify_who($$SELECT doc -> 'tags' ->> 1, count(*) FROM documents GROUP BY 1$$);
-- These follow a setting, have several columns, or have few values.
SELECT verify_who($$SELECT count(*) FROM documents WHERE (doc ->> 'price')::money > '10'$$);
SELECT verify_who($$SELECT count(DISTINCT md5(title || body)) FROM documents WHERE id < 100$$);
SELECT verify_who($$SELECT upper(word), count(*) FROM things GROUP BY 1$$);

-- A device takes parts of texts itself.
SELECT verify_who($$SELECT DISTINCT id, length(title), substr(title, id % 9 - 2, id % 5), substring(title FROM 30), left(title, id % 9 - 4),
  right(title, id % 9 - 4), left(body, 3), length(body) FROM documents_low$$);
SELECT verify_who($$SELECT left(title, 7), count(*), max(right(title, 2) COLLATE "C") FROM documents_low WHERE right(title, 1) IN ('a', '7') GROUP BY 1 ORDER BY 1$$);
SELECT verify_who($$SELECT count(substr(title, 1, id - 2)) FROM documents_low$$);
SELECT verify_who($$SELECT count(DISTINCT substr(body, 2)) FROM documents_low$$);
DROP TABLE documents;
