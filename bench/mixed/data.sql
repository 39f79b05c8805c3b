-- One connection's share of the rows: those whose number leaves :part when divided by :parts.
INSERT INTO warehouses
SELECT w, (ARRAY['north', 'east', 'south', 'west'])[1 + w % 4], 0
FROM generate_series(:part, :warehouses - 1, :parts) AS w;

INSERT INTO districts
SELECT d, d % :warehouses, 0, :orders, :delivered
FROM generate_series(:part, :districts - 1, :parts) AS d;

INSERT INTO items
SELECT i, 'item ' || i, 'category ' || draw(i, 2, 25), price_of(i)
FROM generate_series(:part, :items - 1, :parts) AS i;

INSERT INTO stock
SELECT n / :items, n % :items, 10 + draw(n, 3, 90), 0
FROM generate_series(:part, :warehouses * :items - 1, :parts) AS n;

INSERT INTO customers
SELECT n / :customers, n % :customers, 'customer ' || n,
       (ARRAY['home', 'office', 'school', 'trade', 'public'])[1 + draw(n, 4, 5)],
       (draw(n, 5, 200000) - 50000) * 0.01, draw(n, 6, 10)
FROM generate_series(:part, :districts * :customers - 1, :parts) AS n;

-- The orders span the past year, and the latest are still to be delivered.
WITH placed AS (
  INSERT INTO orders
  SELECT n % :districts, number, draw(n, 7, :customers),
         current_date - interval '365 days' * (1 - number::float8 / :orders),
         5 + draw(n, 8, 11), CASE WHEN number < :delivered THEN 1 + draw(n, 9, 8) END
  FROM generate_series(:part, :districts * :orders - 1, :parts) AS n,
       LATERAL (SELECT n / :districts) AS o (number)
  RETURNING *, (number::bigint * :districts + district) * 16 AS key)
INSERT INTO order_lines
SELECT district, number, line, item, district % :warehouses, quantity, quantity * price_of(item),
       CASE WHEN carrier IS NOT NULL THEN placed_at + interval '9 hours' * carrier END
FROM placed, generate_series(1, line_count) AS line,
     LATERAL (SELECT draw(key + line, 10, :items), 1 + draw(key + line, 11, 10))
       AS drawn (item, quantity);
