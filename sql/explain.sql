\pset format unaligned
\pset tuples_only on
SET pg_gpu.offload = always;

EXPLAIN (COSTS off)
SELECT name, avg(price) FROM things JOIN groups USING (grp) WHERE small > 0 AND price > rate
GROUP BY name HAVING count(*) > 1 ORDER BY name COLLATE english DESC NULLS LAST LIMIT 3;
EXPLAIN (COSTS off, VERBOSE) SELECT upper(word), id + 1 FROM things t WHERE flag;
EXPLAIN (COSTS off) SELECT id FROM things WHERE flag ORDER BY native(grp);

-- The nodes of an analyzed plan, from the top down, without what differs between servers.
CREATE FUNCTION analyzed(query text) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT concat_ws(', ', coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type'),
    node ->> 'Relation Name', (node -> 'Actual Rows')::int || ' rows',
    CASE WHEN node ->> 'Device' = (SELECT name FROM gpu.devices) THEN 'on the device' END,
    CASE WHEN (node -> 'Heap Pages Read')::int > 0 THEN 'from the heap' END, node ->> 'Fallback')
  FROM jsonb_path_query(plan_of(query, 'ANALYZE'), 'strict $.** ? (exists (@."Node Type"))') node
$$;
SELECT gpu.evict('things'), gpu.evict('groups');
SELECT analyzed($$SELECT name, count(*) FROM things JOIN groups USING (grp) WHERE flag
  GROUP BY name ORDER BY name LIMIT 10$$);
SELECT analyzed($$SELECT count(*) FROM things WHERE price < 1e40$$);

-- All formats are well formed.
CREATE FUNCTION explained(format text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  line text;
BEGIN
  FOR line IN EXECUTE format('EXPLAIN (ANALYZE, VERBOSE, BUFFERS, FORMAT %s)
    SELECT name, count(*) FROM things JOIN groups USING (grp) WHERE flag GROUP BY name', format)
  LOOP
    RETURN NEXT line;
  END LOOP;
END $$;
SELECT regexp_count(plan, '<Plan>'), regexp_count(plan, '</Plan>'), regexp_count(plan, '<Heap-Pages-Read>')
FROM explained('XML') plan;
SELECT regexp_count(plan, 'Custom Plan Provider: "Gpu') FROM explained('YAML') plan;
SELECT count(*) FROM explained('TEXT') line WHERE line ~ 'Custom Scan \(Gpu.*actual time';
