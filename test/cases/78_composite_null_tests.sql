-- Checks that IS NULL looks at the fields of a composite value, also through a domain, while count, COALESCE and IS DISTINCT FROM do not.
CREATE TYPE c78_pair AS (a int, b text);
CREATE DOMAIN c78_domain AS c78_pair;
CREATE TYPE c78_nested AS (inside c78_pair);
CREATE TABLE c78_t (id int, p c78_pair, d c78_domain, n c78_nested, list c78_pair[]);
INSERT INTO c78_t SELECT id, p, p, ROW(p)::c78_nested, ARRAY[p] FROM (VALUES (1, NULL::c78_pair), (2, '(,)'), (3, '(1,)'), (4, '(1,x)')) v (id, p);
ANALYZE c78_t;
SELECT id, p IS NULL, p IS NOT NULL, d IS NULL, d IS NOT NULL, n IS NULL, n IS NOT NULL, list IS NULL, list[1] IS NULL FROM c78_t ORDER BY id;
SELECT id FROM c78_t WHERE p IS NULL OR d IS NOT NULL ORDER BY id;
SELECT count(p), count(*) FILTER (WHERE NOT d IS NULL), count(*) FILTER (WHERE p IS DISTINCT FROM NULL), count(*) FILTER (WHERE coalesce(p, '(1,x)') IS NOT NULL), count(*) FILTER (WHERE (p, id) IS NOT NULL) FROM c78_t;
SELECT l.id FROM c78_t l LEFT JOIN c78_t r ON r.id = l.id + 1 WHERE r.d IS NULL ORDER BY l.id;
DROP TABLE c78_t;
DROP TYPE c78_nested, c78_pair CASCADE;
