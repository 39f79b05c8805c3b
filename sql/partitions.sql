\pset format unaligned
\pset tuples_only on

SET timezone = 'UTC';
CREATE TABLE readings (at timestamptz, value int) PARTITION BY RANGE (at);
CREATE TABLE readings_old PARTITION OF readings FOR VALUES FROM (MINVALUE) TO ('2001-01-01');
CREATE TABLE readings_2001 PARTITION OF readings FOR VALUES FROM ('2001-01-01') TO ('2002-01-01');
CREATE TABLE readings_rest PARTITION OF readings DEFAULT;
INSERT INTO readings SELECT timestamptz '2000-01-01' + n * interval '3 days', n FROM generate_series(0, 399) n;
INSERT INTO readings VALUES (NULL, 1), (now(), 2);

CREATE FUNCTION pruned(query text) RETURNS jsonb LANGUAGE sql AS $$
  SELECT jsonb_path_query_array(plan_of(query), 'strict $.** ? (@.Pruned == true)."Relation Name"')
$$;
SELECT verify(query), pruned(query) FROM (VALUES
  ($$SELECT sum(value) FROM readings WHERE at > now() - interval '1 day'$$),
  ($$SELECT sum(value) FROM readings WHERE at >= current_date - 7$$),
  ($$SELECT sum(value) FROM readings WHERE at < date '2001-01-01'$$),
  ($$SELECT sum(value) FROM readings WHERE at < date '2001-01-01' OR value = 300$$),
  ($$SELECT count(*) FROM readings a, readings b WHERE a.at < date '2001-01-01' AND b.at > current_date - 1$$),
  ($$SELECT sum(value) FROM readings WHERE at < date '5000000-01-01'$$)) queries(query);

-- A generic plan prunes anew for each execution.
SET pg_gpu.offload = always;
SET plan_cache_mode = force_generic_plan;
PREPARE since(timestamptz, timestamptz) AS SELECT count(*), sum(value) FROM readings WHERE at >= $1 AND at < $2;
SELECT pruned($$EXECUTE since('2001-03-01', '2001-04-01')$$), pruned($$EXECUTE since('2000-03-01', '2000-04-01')$$);
SELECT verify($$EXECUTE since('2001-03-01', '2001-04-01')$$), verify($$EXECUTE since('2000-03-01', '2002-04-01')$$),
  verify($$EXECUTE since(NULL, NULL)$$);
DROP TABLE readings;
