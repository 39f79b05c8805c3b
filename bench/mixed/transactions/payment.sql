\set district random(0, :districts - 1)
\set warehouse :district % :warehouses
\set customer random(0, :customers - 1)
\set cents random(100, 500000)
BEGIN;
UPDATE districts SET takings = takings + :cents::int * 0.01 WHERE id = :district;
UPDATE customers SET balance = balance - :cents::int * 0.01, payments = payments + 1
WHERE district = :district AND number = :customer;
UPDATE warehouses SET takings = takings + :cents::int * 0.01 WHERE id = :warehouse;
COMMIT;
