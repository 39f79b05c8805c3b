\pset format unaligned
\pset tuples_only on

SELECT verify($$SELECT id, row_number() OVER w, rank() OVER g, dense_rank() OVER g, percent_rank() OVER g, cume_dist() OVER g, ntile(7) OVER w
  FROM things WINDOW w AS (PARTITION BY flag ORDER BY label, id), g AS (PARTITION BY code ORDER BY small DESC) ORDER BY id$$);
SELECT verify($$SELECT id, lag(word) OVER w, lead(price, 2, 0) OVER w, lag(other, grp) OVER w, first_value(free) OVER w, last_value(day) OVER w,
  nth_value(code, 3) OVER w FROM things WINDOW w AS (PARTITION BY grp ORDER BY id) ORDER BY id$$);
SELECT verify($$SELECT id, sum(free) OVER w, avg(small) OVER w, min(label) OVER w, max(double) OVER w, count(*) FILTER (WHERE flag) OVER w,
  bool_or(flag) OVER w FROM things WINDOW w AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING) ORDER BY id$$);
SELECT verify($$SELECT id, count(*) OVER (ORDER BY price RANGE BETWEEN 2.5 PRECEDING AND 4 FOLLOWING),
  sum(id) OVER (ORDER BY moment DESC NULLS LAST RANGE interval '1 month' PRECEDING),
  sum(id) OVER (ORDER BY single RANGE BETWEEN 0.5 FOLLOWING AND UNBOUNDED FOLLOWING) FROM things ORDER BY id$$);
SELECT verify($$SELECT id, sum(price) OVER (), variance(small) OVER (PARTITION BY grp) FROM things$$);
SELECT verify($$SELECT grp, rank() OVER (ORDER BY sum(price)), sum(count(*)) OVER (ORDER BY grp) FROM things GROUP BY grp$$);
SELECT verify($$SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY grp ORDER BY id DESC) place FROM things) ranked WHERE place <= 2 ORDER BY id$$);
-- The rounding of floats and the order of lists are the backend's.
SELECT verify_who($$SELECT id, sum(double / 3) OVER w, string_agg(word, '') OVER w FROM things WINDOW w AS (ORDER BY id ROWS 2 PRECEDING) ORDER BY id$$);
SELECT verify($$SELECT id, sum(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM things$$);
SELECT verify($$SELECT id, sum(id) OVER (ORDER BY grp GROUPS 1 PRECEDING) FROM things ORDER BY id$$);
SELECT verify($$SELECT id, sum(id) OVER (ORDER BY grp RANGE UNBOUNDED PRECEDING EXCLUDE TIES) FROM things ORDER BY id$$);

-- A subquery's order settles ties, if it is also the window's.
SELECT verify($$SELECT id, last_value(id) OVER (PARTITION BY grp), lag(id) OVER (PARTITION BY grp)
  FROM (SELECT * FROM things ORDER BY grp, word, id) sorted ORDER BY id$$);
