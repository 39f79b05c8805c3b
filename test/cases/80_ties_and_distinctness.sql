-- Checks that WITH TIES and DISTINCT compare by their own keys and operators, whatever order the rows are in already.
CREATE TABLE c80_t (id int, k int, n numeric, doc jsonb);
INSERT INTO c80_t SELECT g, g % 3, round(g % 4 - 2, g % 3), to_jsonb(g % 3) FROM generate_series(1, 24) g;
ANALYZE c80_t;
SELECT count(*), sum(id) FROM (SELECT * FROM (SELECT * FROM c80_t ORDER BY k, id LIMIT 20) s ORDER BY k FETCH FIRST 2 ROWS WITH TIES) u;
SELECT count(*), sum(id) FROM (SELECT * FROM (SELECT * FROM c80_t ORDER BY id LIMIT 20) s WHERE k = 1 ORDER BY k FETCH FIRST 2 ROWS WITH TIES) u;
SELECT count(*), sum(k) FROM (SELECT * FROM c80_t ORDER BY doc OFFSET 7 FETCH FIRST 2 ROWS WITH TIES) u;
SELECT count(DISTINCT id), count(DISTINCT (k % 1, n) ORDER BY (k % 1, n) USING *<) FROM c80_t;
CREATE FUNCTION c80_compare(int, int) RETURNS int IMMUTABLE RETURN btint4cmp($1 / 10, $2 / 10);
CREATE FUNCTION c80_less(int, int) RETURNS bool IMMUTABLE RETURN $1 / 10 < $2 / 10;
CREATE FUNCTION c80_same(int, int) RETURNS bool IMMUTABLE RETURN $1 / 10 = $2 / 10;
CREATE OPERATOR <# (FUNCTION = c80_less, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR =# (FUNCTION = c80_same, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR CLASS c80_tens FOR TYPE int USING btree AS OPERATOR 1 <#, OPERATOR 3 =#, FUNCTION 1 c80_compare(int, int);
SELECT count(DISTINCT id), sum(DISTINCT k + 1 ORDER BY k + 1 USING <#) <= 3 FROM c80_t;
DROP OPERATOR FAMILY c80_tens USING btree;
DROP FUNCTION c80_compare, c80_less, c80_same CASCADE;
DROP TABLE c80_t;
