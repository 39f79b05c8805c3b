CREATE TABLE warehouses (id int, region text, takings numeric(14, 2));
CREATE TABLE districts (
  id int, warehouse int, takings numeric(14, 2), next_order int, next_delivery int);
CREATE TABLE customers (
  district int, number int, name text, segment text, balance numeric(12, 2), payments int);
CREATE TABLE items (id int, name text, category text, price numeric(6, 2));
CREATE TABLE stock (warehouse int, item int, quantity int, sold int);
CREATE TABLE orders (
  district int, number int, customer int, placed_at timestamp, line_count int, carrier int);
CREATE TABLE order_lines (
  district int, order_number int, line int, item int, warehouse int, quantity int,
  amount numeric(8, 2), delivered_at timestamp);

-- A number from 0 to choices - 1 that depends on the key alone, so that every load is alike.
CREATE FUNCTION draw(key bigint, salt int, choices int) RETURNS int IMMUTABLE PARALLEL SAFE
RETURN (hashint8extended(key, salt) & 2147483647) % choices;

CREATE FUNCTION price_of(item int) RETURNS numeric IMMUTABLE PARALLEL SAFE
RETURN (100 + draw(item, 1, 9900)) * 0.01;
