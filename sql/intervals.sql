\pset format unaligned
\pset tuples_only on

CREATE TABLE spans (id int, grp int, span interval, clock time);
INSERT INTO spans
SELECT n, n % 5, (n % 27 - 13) * interval '1 month' + (n % 70 - 35) * interval '1 day' + (n - 99) * interval '1234.000001 s',
  time '00:00' + n * interval '7 minutes 1.5 s'
FROM generate_series(1, 200) n;
INSERT INTO spans VALUES (201, 9, '1 mon', '24:00'), (202, 9, '30 days', NULL), (203, 9, '720 hours', '00:00'),
  (204, 8, NULL, NULL), (205, 7, '1000000 years', NULL);

SELECT verify_who($$SELECT id, span, clock FROM spans ORDER BY span DESC, id$$);
SELECT verify_who($$SELECT count(DISTINCT span), count(*) FILTER (WHERE span = '1 mon'), count(*) FILTER (WHERE span IN ('30 days', '1 s')),
  count(*) FILTER (WHERE span > '-1 day'), count(*) FILTER (WHERE clock BETWEEN '09:00' AND '17:00') FROM spans$$);
SELECT verify_who($$SELECT grp, sum(span), avg(span), min(span), max(span), max(clock) FROM spans WHERE grp <> 9 GROUP BY grp$$);
SELECT verify_who($$SELECT a.id, b.id FROM spans a JOIN spans b USING (span)$$);
SELECT verify_who($$SELECT DISTINCT id, -span, span + '1 mon -1 s', span - '3 days', greatest(span, '0') FROM spans$$);
SELECT verify_who($$SELECT DISTINCT id, extract(epoch FROM span), date_part('epoch', span), extract(year FROM span), extract(month FROM span),
  extract(day FROM span), extract(hour FROM span), extract(minute FROM span), extract(second FROM span),
  date_part('second', span), extract(hour FROM clock), date_part('epoch', clock) FROM spans$$);
SELECT verify_who($$SELECT DISTINCT id, moment - timestamp '2000-01-01', moment + span, day - span, moment::time
  FROM things JOIN spans USING (id) WHERE id < 205$$);
SELECT verify_who($$SELECT count(moment + span) FROM things JOIN spans USING (id)$$);
SELECT verify_who($$SELECT DISTINCT id, date_bin('15 minutes', moment, '2000-01-01 00:07'), date_bin('3 days 1 s', instant, '2021-01-01') FROM things$$);
SELECT verify_who($$SELECT count(date_bin('1 month', moment, '2000-01-01')) FROM things$$);
SELECT verify_who($$SELECT grp, percentile_cont(0.37) WITHIN GROUP (ORDER BY span), percentile_cont('{0, 0.5}'::float8[]) WITHIN GROUP (ORDER BY span)
  FROM spans WHERE grp <> 9 GROUP BY grp ORDER BY grp$$);
SELECT verify_who($$SELECT id, sum(span) OVER (ORDER BY id ROWS 2 PRECEDING), count(*) OVER (ORDER BY span RANGE '40 days' PRECEDING) FROM spans ORDER BY id$$);
-- A function can tell equal intervals apart.
SELECT verify_who($$SELECT span::text, count(*) FROM spans WHERE grp = 9 GROUP BY 1$$);
INSERT INTO spans VALUES (206, 7, '170000000 years', NULL);
SELECT verify_who($$SELECT max(span) FROM spans$$);
DROP TABLE spans;
