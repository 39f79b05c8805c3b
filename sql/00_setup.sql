-- The other files rest on verify() and on these tables.
\pset format unaligned
\pset tuples_only on

-- The rows as text, or the error.
CREATE FUNCTION answer(query text, mode text) RETURNS text[] LANGUAGE plpgsql
SET pg_gpu.offload = off AS $$
DECLARE
  one record;
  found text[] := '{}';
BEGIN
  PERFORM set_config('pg_gpu.offload', mode, true);
  FOR one IN EXECUTE query LOOP
    found := found || one::text;
  END LOOP;
  RETURN CASE WHEN query ~* 'order by' THEN found ELSE ARRAY(SELECT unnest(found) ORDER BY 1) END;
EXCEPTION WHEN OTHERS THEN
  RETURN ARRAY['ERROR ' || SQLSTATE, SQLERRM];
END $$;

CREATE FUNCTION plan_of(query text, options text DEFAULT 'COSTS off') RETURNS jsonb LANGUAGE plpgsql
SET pg_gpu.offload = always AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE format('EXPLAIN (FORMAT JSON, %s) %s', options, query) INTO plan;
  RETURN plan -> 0 -> 'Plan';
END $$;

CREATE VIEW fallback_tallies WITH (security_invoker) AS
SELECT dbid, userid, queryid, planid, reason, count FROM gpu.statements, jsonb_each(fallback_reasons) each(reason, count);
GRANT SELECT ON fallback_tallies TO PUBLIC;

-- Runs a query without offloading and with it, and raises an error unless the answers are the same.
-- Says where it ran: wholly or partly on the device, natively, or natively after falling back, and why.
CREATE FUNCTION verify(query text) RETURNS text LANGUAGE plpgsql SET pg_gpu.offload = off AS $$
DECLARE
  expected text[] := answer(query, 'off');
  before gpu.stats := (SELECT stats FROM gpu.stats);
  earlier text[] := ARRAY(SELECT tally::text FROM fallback_tallies tally);
  actual text[] := answer(query, 'always');
  after gpu.stats := (SELECT stats FROM gpu.stats);
  place text;
BEGIN
  IF actual <> expected THEN
    RAISE 'PostgreSQL answers %, and pg_gpu %', expected, actual;
  END IF;
  IF after.fallbacks > before.fallbacks THEN
    SELECT format('fell back (%s)', string_agg(DISTINCT reason, '; ')) INTO place
    FROM fallback_tallies tally WHERE tally::text <> ALL (earlier);
  ELSIF after.device_runs = before.device_runs THEN
    place := 'native';
  ELSIF plan_of(query) @? 'strict $.**."Node Type" ? (@ != "Custom Scan")' THEN
    place := 'partly';
  ELSE
    place := 'wholly';
  END IF;
  RETURN format('%s: %s', place,
    CASE WHEN expected[1] LIKE 'ERROR %' THEN expected[1] ELSE cardinality(expected) || ' rows' END);
END $$;

-- The same, and says whether the device had values from the backend, or from derived columns.
CREATE FUNCTION verify_who(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  outcome text := verify(query);
  plan jsonb := CASE WHEN outcome ~ '^(wholly|partly)' THEN plan_of(query, 'ANALYZE') END;
BEGIN
  RETURN concat_ws(', ', outcome,
    CASE WHEN plan @? '$.**."Backend Values" ? (@ > 0)' THEN 'with the backend' END,
    CASE WHEN plan @? '$.**."Derived Columns"' THEN 'derived' END);
END $$;

-- Keeps what it is called in with PostgreSQL.
CREATE FUNCTION native(value anyelement) RETURNS anyelement IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN value; END';

CREATE COLLATION english (provider = icu, locale = 'en');

-- Every type, with a NULL in each column of every eleventh row.
CREATE TABLE things (
  id int PRIMARY KEY, grp int, flag bool, small int2, big int8, single float4, double float8,
  price numeric(12, 2), free numeric, day date, moment timestamp, instant timestamptz,
  word text COLLATE "C", label varchar(12) COLLATE english, code char(5) COLLATE "C", other uuid);
INSERT INTO things
SELECT id, n % 7, n % 3 = 0, n % 50 - 25, (n - 150) * 10000000019, (n - 150) / 4.0, (n - 150) / 8.0,
  (n - 100) * 1.25, round(n / 7.0, n % 4), date '1999-10-01' + n,
  timestamp '1999-10-01' + n * interval '23 hours', timestamptz '2020-03-01 UTC' + n * interval '5 hours',
  'w' || n % 40, (ARRAY['pear', 'Pear', 'apple', 'Zebra', 'éclair', '', 'fig '])[n % 7 + 1],
  (ARRAY['ox', 'oxen', ' ox', '', 'öx'])[n % 5 + 1], md5(n::text)::uuid
FROM generate_series(1, 300) id, LATERAL (SELECT CASE WHEN id % 11 <> 0 THEN id END) AS value(n);

CREATE TABLE groups (grp int PRIMARY KEY, name text COLLATE "C", rate numeric(4, 3), parent int8);
INSERT INTO groups SELECT g, 'group ' || g, g * 0.125, nullif(g / 2, 0) FROM generate_series(0, 5) g;

ANALYZE things, groups;

SELECT verify('SELECT count(*) FROM things');
SELECT verify('SELECT count(*) FROM pg_class WHERE relname = ''things''');
-- It does notice a difference.
\set VERBOSITY terse
SELECT verify('SELECT current_setting(''pg_gpu.offload'')');
