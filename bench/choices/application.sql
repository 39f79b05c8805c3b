-- An application's tables, for the statements in application.py.
CREATE TABLE payments AS
SELECT n AS id, n % 2000 AS shop, (n * 37 % 50021 / 100.0)::numeric(8, 2) AS amount,
       md5(n::text) AS reference
FROM generate_series(1, 1500000) n;
ALTER TABLE payments ADD PRIMARY KEY (id);

-- One customer has nearly all of them.
CREATE TABLE tickets AS
SELECT n AS id, CASE WHEN n % 100 = 0 THEN n ELSE 1 END AS customer, n * 7 % 1500000 + 1 AS payment
FROM generate_series(1, 300000) n;
CREATE INDEX ON tickets (customer);
CREATE TABLE customers AS SELECT n AS id, 'customer ' || n AS name FROM generate_series(1, 300000) n;
CREATE UNIQUE INDEX ON customers (name);

-- Small in the heap, and large once unpacked.
CREATE TABLE receipts (shop int, body text COMPRESSION lz4);
INSERT INTO receipts SELECT n % 20, repeat(md5(n::text), 2000) FROM generate_series(1, 40000) n;

CREATE TABLE areas AS SELECT n AS id, n * 7 % 3000 + 1 AS parent FROM generate_series(1, 3000) n;

CREATE FUNCTION first_payment_over(threshold numeric) RETURNS int LANGUAGE plpgsql AS $$
DECLARE found_id int;
BEGIN
  SELECT id INTO found_id FROM payments WHERE amount * shop > threshold ORDER BY id;
  RETURN found_id;
END $$;

CREATE FUNCTION count_in_a_loop() RETURNS int LANGUAGE plpgsql AS $$
DECLARE payment record; seen int := 0;
BEGIN
  FOR payment IN SELECT id FROM payments WHERE amount * 2 > 999 LOOP seen := seen + 1; END LOOP;
  RETURN seen;
END $$;

VACUUM ANALYZE;
