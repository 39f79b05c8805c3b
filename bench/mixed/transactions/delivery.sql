-- Delivers a district's ten oldest open orders, and charges their customers.
\set district random(0, :districts - 1)
\set carrier random(1, 8)
BEGIN;
SELECT next_delivery AS first, least(next_delivery + 10, next_order) AS after
FROM districts WHERE id = :district FOR NO KEY UPDATE \gset
UPDATE districts SET next_delivery = :after WHERE id = :district;
WITH sent AS (
  UPDATE orders SET carrier = :carrier
  WHERE district = :district AND number >= :first AND number < :after
  RETURNING number, customer),
lines AS (
  UPDATE order_lines SET delivered_at = localtimestamp
  WHERE district = :district AND order_number >= :first AND order_number < :after
  RETURNING order_number, amount)
UPDATE customers SET balance = balance + due
FROM (SELECT customer, sum(amount) AS due FROM sent JOIN lines ON order_number = number
      GROUP BY customer) AS charges
WHERE district = :district AND number = customer;
COMMIT;
