-- Checks that a CASE or a cast of an array within another CASE sees its own operand.
CREATE TABLE c79_t (id int, other int, list int[], short char(2), long char(4));
INSERT INTO c79_t SELECT g, g % 3, ARRAY[g % 4], 'ab', 'abcd' FROM generate_series(1, 6) g;
ANALYZE c79_t;
SELECT id FROM c79_t WHERE CASE id WHEN (list::bigint[])[1] THEN true ELSE false END ORDER BY id;
SELECT id FROM c79_t WHERE CASE id WHEN length(CASE other WHEN 1 THEN long ELSE short END) THEN true ELSE false END ORDER BY id;
DROP TABLE c79_t;
