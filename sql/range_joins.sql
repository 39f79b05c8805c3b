\pset format unaligned
\pset tuples_only on

CREATE TABLE bands AS
SELECT n AS band, n * 9.5 - 140 AS low, n * 9.5 - 140 + n % 4 * 20 AS high FROM generate_series(1, 40) n
UNION ALL VALUES (41, NULL, 5), (42, 5, NULL), (43, 30, -30);

-- The intervals are the smaller side, then the points.
SELECT verify($$SELECT id, band FROM things JOIN bands ON price BETWEEN low AND high$$);
SELECT verify($$SELECT grp, band FROM groups JOIN bands ON rate * 100 > low AND rate * 100 <= high$$);
SELECT verify($$SELECT id, band FROM things LEFT JOIN bands ON low < price AND high > price AND band % 2 = id % 3 - 0 * low$$);
SELECT verify($$SELECT band, count(id) FROM bands LEFT JOIN things ON price >= low AND price < high GROUP BY band$$);
SELECT verify($$SELECT id FROM things WHERE EXISTS (SELECT FROM bands WHERE high < small)$$);
SELECT verify($$SELECT id FROM things WHERE NOT EXISTS (SELECT FROM bands WHERE low >= double + 300)$$);
SELECT verify($$SELECT a.band, b.band FROM bands a JOIN bands b ON a.low < b.high AND b.low < a.high$$);
SELECT verify($$SELECT count(*) FROM things a JOIN things b ON b.moment > a.day AND b.moment < a.moment + interval '2 days'$$);
SELECT verify($$SELECT id FROM things LEFT JOIN bands ON low < price AND band < 0$$);

-- Trying every pair would take minutes.
CREATE TABLE steps AS SELECT n, n * 3 AS low, n * 3 + 4 AS high FROM generate_series(1, 300000) n;
SET pg_gpu.offload = always;
SELECT device_runs AS runs, fallbacks AS fell FROM gpu.stats \gset
SELECT count(*) = 2 * 300000 - 1 FROM steps a JOIN steps b ON a.low BETWEEN b.low AND b.high;
SELECT device_runs - :runs, fallbacks - :fell FROM gpu.stats;
RESET pg_gpu.offload;
DROP TABLE bands, steps;
