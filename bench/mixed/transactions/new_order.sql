\set district random(0, :districts - 1)
\set warehouse :district % :warehouses
\set customer random(0, :customers - 1)
\set lines random(5, 15)
\set seed random(0, 1000000000)
BEGIN;
UPDATE districts SET next_order = next_order + 1 WHERE id = :district
RETURNING next_order - 1 AS number \gset
INSERT INTO orders VALUES (:district, :number, :customer, localtimestamp, :lines, NULL);
INSERT INTO order_lines
SELECT :district, :number, line, item, :warehouse, quantity,
       quantity * (SELECT price FROM items WHERE id = item), NULL
FROM generate_series(1, :lines::int) AS line,
     LATERAL (SELECT draw(:seed::int + line, 10, :items), 1 + draw(:seed::int + line, 11, 10))
       AS drawn (item, quantity);
-- Stock is locked in the order of its items, so that two orders cannot deadlock.
WITH taken AS MATERIALIZED (
  SELECT s.warehouse, s.item, l.quantity
  FROM order_lines l JOIN stock s USING (warehouse, item)
  WHERE l.district = :district AND l.order_number = :number
  ORDER BY s.item FOR NO KEY UPDATE OF s)
UPDATE stock s
SET quantity = s.quantity - t.quantity + CASE WHEN s.quantity < 20 THEN 80 ELSE 0 END,
    sold = s.sold + t.quantity
FROM taken t WHERE (s.warehouse, s.item) = (t.warehouse, t.item);
COMMIT;
