\pset format unaligned
\pset tuples_only on

-- Every day around a leap century and the year 1, and others far apart, up to both ends.
CREATE TABLE moments AS
SELECT day, day + n % 1440 * interval '61 seconds' AS moment
FROM (SELECT n, date '1999-12-01' + n FROM generate_series(0, 500) n
      UNION ALL SELECT n, date '0001-01-01' - 400 + n FROM generate_series(0, 800) n
      UNION ALL SELECT n, date '4712-01-01 BC' + n * 36524 FROM generate_series(0, 2900) n) days(n, day);
INSERT INTO moments VALUES ('5874897-12-31', '294276-12-31 23:59:59.999999'), ('4714-11-24 BC', NULL);

SELECT verify($$SELECT day, extract(year FROM day), extract(quarter FROM day), extract(MONTH FROM day),
  extract(day FROM day), extract(dow FROM day) FROM moments WHERE extract(year FROM day) <> 0$$);
SELECT verify($$SELECT DISTINCT moment, extract(year FROM moment), extract(dow FROM moment), extract(hour FROM moment),
  date_part('minute', moment), date_part('Month', moment) FROM moments$$);
SELECT verify($$SELECT DISTINCT moment, date_trunc('year', moment), date_trunc('quarter', moment),
  date_trunc('month', moment), date_trunc('week', moment), date_trunc('day', moment),
  date_trunc('hour', moment), date_trunc('minute', moment) FROM moments$$);

SELECT verify_who($$SELECT DISTINCT day, extract(week FROM day), extract(isoyear FROM day), extract(isodow FROM day),
  extract(doy FROM day), extract(epoch FROM day), extract(second FROM moment) FROM moments$$);
SELECT verify_who($$SELECT DISTINCT day, day + interval '1 month', moment - interval '13 months 1 day'
  FROM moments WHERE day BETWEEN '4700-01-01 BC' AND '290000-01-01'$$);

SELECT verify($$SELECT DISTINCT extract(hour FROM day) FROM moments$$);
SELECT verify($$SELECT DISTINCT extract(century FROM day) FROM moments$$);
INSERT INTO moments VALUES ('infinity', '4714-11-24 BC');
SELECT verify($$SELECT max(extract(year FROM day)) FROM moments$$);
SELECT verify($$SELECT min(date_trunc('month', moment)) FROM moments$$);
DROP TABLE moments;
