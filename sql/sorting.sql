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

-- A volatile select list is computed for the rows that OFFSET skips.
CREATE SEQUENCE calls;
SET pg_gpu.offload = always;
SELECT id, nextval('calls') FROM things ORDER BY price, id LIMIT 2 OFFSET 3;
DROP SEQUENCE calls;
