-- Expressions stand in aggregates, where only a device can have computed them.
\pset format unaligned
\pset tuples_only on
SET timezone = 'America/Chicago';

-- Every type comes back as it was.
SELECT verify($$SELECT id, flag, small, big, single, double, price, free, day, moment, instant,
  word, label, code FROM things$$);
SELECT verify($$SELECT FROM things WHERE grp = 2$$);

-- Comparisons, within and across types.
SELECT verify($$SELECT count(*) FILTER (WHERE small < grp), count(*) FILTER (WHERE big >= id),
  count(*) FILTER (WHERE small <> 5000000000), count(*) FILTER (WHERE price <= free),
  count(*) FILTER (WHERE free = 2), count(*) FILTER (WHERE id > 99.5),
  count(*) FILTER (WHERE single > double), count(*) FILTER (WHERE single = 0.25),
  count(*) FILTER (WHERE flag > false) FROM things$$);
SELECT verify($$SELECT count(*) FILTER (WHERE day < moment), count(*) FILTER (WHERE moment >= date '2000-01-01'),
  count(*) FILTER (WHERE day <= date '2000-02-01' - interval '36 hours'),
  count(*) FILTER (WHERE instant > '2020-03-08 03:00'), count(*) FILTER (WHERE day < 'infinity') FROM things$$);
SELECT verify($$SELECT count(*) FILTER (WHERE word > 'w2'), count(*) FILTER (WHERE label = 'fig'),
  count(*) FILTER (WHERE label < 'pear'), count(*) FILTER (WHERE 'Pear' <= label),
  count(*) FILTER (WHERE code = 'ox       '), count(*) FILTER (WHERE code >= 'ox'),
  count(*) FILTER (WHERE code::text = 'ox ') FROM things$$);
SELECT verify($$SELECT count(*) FILTER (WHERE word LIKE 'w1_'), count(*) FILTER (WHERE label NOT LIKE '%e%'),
  count(*) FILTER (WHERE code LIKE '_x___'), count(*) FILTER (WHERE code LIKE 'ox'),
  count(*) FILTER (WHERE word LIKE 'w\\') FROM things$$);

-- Lists, logic and choices.
SELECT verify($$SELECT count(*) FILTER (WHERE small IN (1, 2, 70000)), count(*) FILTER (WHERE grp NOT IN (1, 2)),
  count(grp NOT IN (1, NULL)), count(*) FILTER (WHERE code IN ('ox ', 'oxen')),
  count(*) FILTER (WHERE label IN ('fig ', 'pear')), count(*) FILTER (WHERE free IN (1, 2.00)),
  count(*) FILTER (WHERE day = ANY ('{2000-01-01, 2000-01-02 01:00}'::timestamp[])) FROM things$$);
SELECT verify($$SELECT count(flag OR id < 50), count(flag AND id < 50), count(*) FILTER (WHERE NOT flag),
  count(*) FILTER (WHERE flag IS TRUE), count(*) FILTER (WHERE flag IS NOT TRUE),
  count(*) FILTER (WHERE flag IS FALSE), count(*) FILTER (WHERE flag IS NOT FALSE),
  count(*) FILTER (WHERE flag IS UNKNOWN), count(*) FILTER (WHERE word IS NOT NULL) FROM things$$);
SELECT verify($$SELECT sum(CASE WHEN flag THEN price WHEN grp = 1 THEN 0 END),
  sum(CASE grp WHEN 0 THEN -1 WHEN 1 THEN small ELSE id / grp END), sum(coalesce(free, price, 0.5)),
  max(CASE WHEN flag THEN word ELSE 'none' END), min(CASE WHEN flag THEN code END) FROM things$$);

-- Arithmetic and casts.
SELECT verify($$SELECT sum(small + id), sum(big - small), sum(small * grp), sum(big / id), sum(small % 4),
  sum(-small), sum(abs(big)), sum(price * free - id), sum(abs(-price)), sum(single * double),
  sum(single / 2::float4), max(day + grp), min(day - 40), sum(day - date '2000-01-01') FROM things$$);
SELECT verify($$SELECT sum(flag::int), sum(id::int2), sum(small::int8), sum(price::int), sum(double::int8),
  sum(id::float4), sum(double::float4), sum(big::numeric), max(day::timestamp), max(moment::date) FROM things$$);

-- The backend finishes a select list.
SELECT verify($$SELECT id + 1, upper(word) || id, price / 7, 'constant' FROM things WHERE grp = 2$$);

-- It computes what a device lacks, once for each distinct value.
SELECT verify_who($$SELECT id FROM things WHERE code = label COLLATE "C"$$);
SELECT verify_who($$SELECT id FROM things WHERE label < initcap(word) COLLATE english$$);
SELECT verify_who($$SELECT id FROM things WHERE coalesce(code, 'ox ') LIKE 'ox '$$);
SELECT verify_who($$SELECT id FROM things WHERE grp = ANY ('{}')$$);
CREATE COLLATION caseless (provider = icu, locale = 'en-u-ks-level2', deterministic = false);
SELECT verify_who($$SELECT id FROM things WHERE label = 'PEAR' COLLATE caseless$$);

-- Other types pass through.
SELECT verify_who($$SELECT other, count(*) FROM things WHERE other > '80000000000000000000000000000000' GROUP BY 1$$);
SELECT verify($$SELECT things FROM things$$);

-- These stay with PostgreSQL.
SELECT verify($$SELECT xmin FROM things$$);
SELECT verify($$SELECT id FROM things WHERE random() < 2$$);
SELECT verify($$SELECT pg_column_size(word), pg_column_size(price) FROM things$$);

-- The limits on lists and on nesting.
SELECT verify(format('SELECT count(*) FROM things WHERE small IN (%s)', string_agg(n::text, ',')))
FROM (VALUES (256), (257)) AS sizes(size), generate_series(1, size) n GROUP BY size ORDER BY size;
SELECT verify(format('SELECT count(*) FROM things WHERE small %s > 0', repeat(' + grp', depth)))
FROM (VALUES (62), (63)) AS depths(depth);
