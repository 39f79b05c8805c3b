-- DISTINCT makes the device compute each value.
\pset format unaligned
\pset tuples_only on

SELECT verify_who($$SELECT DISTINCT id, price / 7, id / price, free / (id + 0.5), 1 / free, big / 100000.0 FROM things WHERE price <> 0 AND free <> 0 AND id > 290$$);
SELECT verify_who($$SELECT DISTINCT id, price / 7, free / (id + 0.5), small / 9999.0, (id * 100) / 10000.0 FROM things$$);
SELECT verify_who($$SELECT grp, sum(price / 3), sum(round(price / nullif(small, 0), 2)) FROM things WHERE price / 3 > 1 GROUP BY grp$$);
SELECT verify_who($$SELECT sum(CASE WHEN grp <> 0 THEN price / grp END) FROM things$$);
SELECT verify_who($$SELECT sum(price / grp) FROM things$$);
-- The ranges would allow too many digits here, though the rows do not have them.
SELECT verify_who($$SELECT max(big::numeric * big / nullif(big::numeric * big, 0)) FROM things$$);

SELECT verify_who($$SELECT DISTINCT id, round(price), round(price, 1), round(free, 5), round(price, -1), trunc(price), trunc(free, 1),
  ceil(price), floor(price), price % 7, mod(free, -0.3), price::numeric(6, 1), free::float8 FROM things$$);
SELECT verify_who($$SELECT max(price::numeric(3, 1)) FROM things$$);
SELECT verify_who($$SELECT DISTINCT id, round(double), trunc(double), ceil(double), floor(double), sqrt(abs(double)) FROM things$$);
SELECT verify_who($$SELECT max(sqrt(double)) FROM things$$);

CREATE TABLE specials (id int, value numeric, rough numeric(8, 1));
INSERT INTO specials VALUES (1, 'NaN', 'NaN'), (2, 'Infinity', 1), (3, '-Infinity', 2.5), (4, 0, 0), (5, -1.125, NULL),
  (6, 2.5, 'NaN'), (7, NULL, -3);
SELECT verify_who($$SELECT id, value, -value, abs(value), round(value, 1), coalesce(rough, value) FROM specials ORDER BY value, id$$);
SELECT verify_who($$SELECT DISTINCT a.id, b.id, a.value + b.value, a.value - b.rough, a.value * b.value, a.value < b.rough FROM specials a, specials b$$);
SELECT verify_who($$SELECT a.id, b.id FROM specials a JOIN specials b ON a.value = b.rough$$);
SELECT verify_who($$SELECT a.id, sum(b.value), avg(b.value), min(b.value), max(b.value), variance(b.value) FROM specials a
  JOIN specials b ON b.id BETWEEN a.id AND a.id + 1 GROUP BY a.id$$);
SELECT verify($$SELECT a.id, stddev(b.value), stddev_pop(b.value), var_samp(b.value), var_pop(b.value) FROM specials a
  JOIN specials b ON b.id BETWEEN a.id AND a.id + 1 GROUP BY a.id$$);
SELECT verify_who($$SELECT count(*) FILTER (WHERE value = 'NaN'), count(*) FILTER (WHERE value < 1e36), count(*) FILTER (WHERE id < 'NaN'::numeric),
  count(*) FILTER (WHERE value IN ('-Infinity', 2.50)) FROM specials$$);
SELECT verify_who($$SELECT value FROM specials UNION SELECT rough FROM specials WHERE rough <> 0$$);
SELECT verify_who($$SELECT DISTINCT id, value / 3, value::float8, rough::numeric(4, 2) FROM specials$$);
SELECT verify_who($$SELECT max(value::int) FROM specials$$);
SELECT verify_who($$SELECT max(value::numeric(9, 2)) FROM specials$$);
DROP TABLE specials;
