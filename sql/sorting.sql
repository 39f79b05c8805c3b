\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT id FROM things ORDER BY flag DESC, label, code DESC NULLS LAST, free NULLS FIRST, id$$);
SELECT verify($$SELECT id, upper(word) FROM things ORDER BY small * double, day DESC, id LIMIT 7 OFFSET 270$$);
SELECT verify($$SELECT label FROM things ORDER BY label COLLATE "C" DESC LIMIT 40$$);

SELECT verify(format('SELECT id FROM things ORDER BY price, id LIMIT %s OFFSET %s', count, skipped))
FROM (VALUES ('0', 1), ('5', 298), ('5', 300), ('9223372036854775807', 299), ('-1', 1), ('1', -1)) v(count, skipped);
SELECT verify($$SELECT count(*) FROM (SELECT id FROM things LIMIT 5) few$$);

-- Ties, another operator than the type's own, and a key from the backend.
SELECT verify($$SELECT grp FROM things ORDER BY grp FETCH FIRST 2 ROWS WITH TIES$$);
SELECT verify($$SELECT word FROM things ORDER BY word USING ~<~$$);
SELECT verify($$SELECT id FROM things ORDER BY md5(word), id$$);

-- Of very many texts, the backend ranks only those of rows that can be among the first.
CREATE TABLE names AS
SELECT n % 3 AS league, nullif(n % 5000, 7) AS points, (CASE WHEN n % 2 = 0 THEN 'É' ELSE 'e' END || md5(n::text)) COLLATE english AS name
FROM generate_series(1, 40000) n;
SELECT verify(format('SELECT * FROM names ORDER BY %s, name DESC LIMIT 11 OFFSET 2', leading_keys))
FROM unnest('{points,points DESC,"league, points"}'::text[]) leading_keys;
SELECT verify(format('SELECT * FROM (SELECT *, %s() OVER (PARTITION BY league ORDER BY points, name) place FROM names) ranked WHERE %s ORDER BY league, place', function, test))
FROM (VALUES ('row_number', 'place <= 4'), ('rank', '5 > place'), ('row_number', 'place = 3'), ('rank', 'place < 0'), ('dense_rank', 'place < 5')) v(function, test);
DROP TABLE names;

-- A volatile select list is computed for the rows that OFFSET skips.
CREATE SEQUENCE calls;
SET pg_gpu.offload = always;
SELECT device_runs AS runs, fallbacks AS fell FROM gpu.stats \gset
SELECT id, nextval('calls') FROM things ORDER BY price, id LIMIT 2 OFFSET 3;
SELECT device_runs - :runs, fallbacks - :fell FROM gpu.stats;
DROP SEQUENCE calls;
