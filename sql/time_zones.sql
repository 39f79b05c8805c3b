-- DISTINCT makes the device compute each value.
\pset format unaligned
\pset tuples_only on

-- Every half hour around some changes of clocks, and others far apart.
CREATE TABLE instants AS
SELECT row_number() OVER () AS id, at, at AT TIME ZONE 'UTC' AS shown, (at AT TIME ZONE 'UTC')::date AS day
FROM (SELECT start + n * interval '30 minutes'
      FROM unnest('{2024-03-09 UTC, 2024-11-02 UTC, 2018-11-03 UTC, 2011-12-29 UTC, 2024-04-05 UTC,
                    1883-11-17 UTC, 2499-12-30 UTC, 1399-12-30 UTC}'::timestamptz[]) start, generate_series(0, 130) n
      UNION ALL SELECT timestamptz '4000-01-01 UTC BC' + n * interval '900031 hours 7.25 s' FROM generate_series(0, 200) n
      UNION ALL VALUES (timestamptz 'infinity'), ('-infinity'), (NULL)) all_(at);

CREATE FUNCTION in_zones(query text) RETURNS SETOF text LANGUAGE plpgsql SET timezone = 'UTC' AS $$
DECLARE
  zone text;
BEGIN
  FOREACH zone IN ARRAY '{UTC, America/New_York, America/Sao_Paulo, Pacific/Apia, Australia/Lord_Howe,
                          "AAA3BBB,M3.2.0,M11.1.0"}'::text[] LOOP
    PERFORM set_config('timezone', zone, true);
    RETURN NEXT verify_who(query);
  END LOOP;
END $$;
SELECT DISTINCT in_zones($$SELECT DISTINCT id, at::timestamp, at::date, at::time, shown::timestamptz, day::timestamptz
  FROM instants$$);
SELECT DISTINCT in_zones($$SELECT DISTINCT id, date_trunc('second', at), date_trunc('hour', at), date_trunc('day', at),
  date_trunc('week', at), date_trunc('month', day) FROM instants$$);
SELECT DISTINCT in_zones($$SELECT DISTINCT id, extract(year FROM at), extract(hour FROM at), extract(epoch FROM at),
  date_part('second', at), date_part('epoch', at), date_part('isoyear', at) FROM instants$$);
SELECT DISTINCT in_zones($$SELECT DISTINCT id, at + interval '1 day', at - interval '1 month 1 day 1 hour',
  at + interval '24 hours', at < shown, day >= at, at >= date '2024-03-10' FROM instants$$);

SELECT verify_who($$SELECT DISTINCT id, at AT TIME ZONE 'Europe/Berlin', shown AT TIME ZONE 'asia/kathmandu', at AT TIME ZONE 'JST',
  shown AT TIME ZONE '+05:30', date_trunc('day', at, 'America/Havana') FROM instants$$);
SELECT verify_who($$SELECT DISTINCT id, at AT TIME ZONE 'MSK' FROM instants$$);
SELECT verify_who($$SELECT count(at AT TIME ZONE 'Nowhere') FROM instants$$);
SELECT verify_who($$SELECT count(at AT TIME ZONE 'Nowhere') FROM instants WHERE id < 0$$);

-- A zone for each row: the backend looks up the names, and never sees a time.
CREATE TABLE places AS SELECT * FROM unnest('{Europe/Berlin,america/havana,Australia/Lord_Howe,JST,+05:30,UTC,NULL,Nowhere,MSK}'::text[])
  WITH ORDINALITY AS listed(zone, number);
SELECT verify($$SELECT DISTINCT id, zone, at AT TIME ZONE zone, shown AT TIME ZONE zone, date_trunc('week', at, zone)
  FROM instants, places WHERE number <= 7$$);
SELECT plan_of($$SELECT count(at AT TIME ZONE zone) FROM instants, places WHERE number <= 7$$, 'ANALYZE') -> 'Backend Values';
SELECT verify(format('SELECT max(at AT TIME ZONE zone) FROM instants, places WHERE number = %s', n)) FROM generate_series(8, 9) n;
DROP TABLE places;

-- Every zone has its own history.
CREATE TABLE years AS
SELECT at, at AT TIME ZONE 'UTC' AS shown FROM generate_series(timestamptz '1830-01-01', '2130-01-01', '1201 hours') at;
SELECT DISTINCT verify(format('SELECT sum(extract(epoch FROM at AT TIME ZONE %1$L)),
  sum(extract(epoch FROM shown AT TIME ZONE %1$L)) FROM years', name))
FROM pg_timezone_names WHERE name ~ '^(Africa|America|Antarctica|Asia|Australia|Europe|Pacific)/' AND name < 'Europe/Nicosia';

-- The backend formats each day once.
SET timezone = 'America/New_York';
SELECT verify_who($$SELECT to_char(at, 'FMMonth YYYY'), to_char(shown, 'Dy DD, HH24:MI'), to_char(at, 'SS TZ'), count(*) FROM instants GROUP BY 1, 2, 3$$);
SELECT plan_of($$SELECT to_char(at, 'YYYY-MM'), count(*) FROM instants WHERE at BETWEEN '2024-03-10' AND '2024-03-11 06:00'
  GROUP BY 1$$, 'ANALYZE') -> 'Backend Values';
DROP TABLE instants, years;
