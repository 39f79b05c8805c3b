-- Checks ANY and ALL with a user's operator, which PostgreSQL inlines into any expression of its two sides.
CREATE TABLE c82_t AS SELECT g AS id, nullif(g % 7, 0) AS x, nullif(g % 4, 0) AS y FROM generate_series(1, 14) g;
ANALYZE c82_t;
CREATE FUNCTION c82_apart(int, int) RETURNS bool IMMUTABLE RETURN $1 - $2 = 0;
CREATE FUNCTION c82_swapped(int, int) RETURNS bool IMMUTABLE RETURN $2 = $1;
CREATE FUNCTION c82_always(int, int) RETURNS bool IMMUTABLE RETURN true;
CREATE OPERATOR =# (FUNCTION = c82_apart, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR =@ (FUNCTION = c82_swapped, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR =! (FUNCTION = c82_always, LEFTARG = int, RIGHTARG = int);
SELECT id, x =# ANY (SELECT y FROM c82_t), x =@ ANY (SELECT y FROM c82_t WHERE y > 1) FROM c82_t ORDER BY id;
SELECT id, x =! ANY (SELECT y FROM c82_t), x =! ALL (SELECT y FROM c82_t) FROM c82_t ORDER BY id;
DROP FUNCTION c82_apart, c82_swapped, c82_always CASCADE;
DROP TABLE c82_t;
