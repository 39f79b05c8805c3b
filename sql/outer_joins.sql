\pset format unaligned
\pset tuples_only on

-- With one match at most, and with many; in either order.
SELECT verify($$SELECT id, name, rate FROM things LEFT JOIN groups USING (grp)$$);
SELECT verify($$SELECT name, id, free, code FROM things t RIGHT JOIN groups g ON t.grp = g.parent * 3$$);
-- A condition in ON makes NULLs, and one in WHERE drops rows.
SELECT verify($$SELECT name, id FROM groups g LEFT JOIN things t ON t.grp = g.grp AND t.id < g.grp * 4 AND rate > 0.2$$);
SELECT verify($$SELECT name, id FROM groups g LEFT JOIN things t ON t.grp = g.grp AND t.id < g.grp * 4
  WHERE coalesce(t.id, 0) % 2 = 0$$);
-- One upon another, an empty side, and no key.
SELECT verify($$SELECT id, a.name, b.name FROM things t LEFT JOIN groups a USING (grp) LEFT JOIN groups b ON b.grp = a.parent$$);
SELECT verify($$SELECT count(*), count(name) FROM things t LEFT JOIN groups g ON g.grp = t.grp AND rate > 9$$);
SELECT verify($$SELECT name, count(id) FROM groups g LEFT JOIN things t ON t.id < g.grp GROUP BY name$$);

-- Semi and anti joins, of the larger table and of the smaller.
SELECT verify($$SELECT id FROM things t WHERE EXISTS (SELECT FROM groups g WHERE g.parent = t.grp)$$);
SELECT verify($$SELECT id FROM things t WHERE NOT EXISTS (SELECT FROM groups g WHERE g.parent = t.grp)$$);
SELECT verify($$SELECT name FROM groups g WHERE EXISTS (SELECT FROM things WHERE grp * 2 = parent AND id > g.grp * 10)$$);
SELECT verify($$SELECT name FROM groups g WHERE NOT EXISTS (SELECT FROM things t WHERE t.grp * 2 = g.parent)$$);
SELECT verify($$SELECT a.id FROM things a WHERE NOT EXISTS (SELECT FROM things b WHERE b.word = a.word AND b.id > a.id)$$);
-- PostgreSQL makes an anti join of this, which still yields the other side's columns.
SELECT verify($$SELECT id, name, rate FROM things t LEFT JOIN groups g ON g.grp = t.grp WHERE g.grp IS NULL$$);
SELECT plan_of($$SELECT id FROM things t WHERE NOT EXISTS (SELECT FROM groups g WHERE g.parent = t.grp)$$) ->> 'Join Type';

-- Conditions over both sides that only the backend can compute.
SELECT verify_who($$SELECT id, name, upper(word) FROM things t LEFT JOIN groups g ON g.grp = t.grp AND regexp_count(upper(word) || name, '1g.*[13]') > 0$$);
SELECT verify_who($$SELECT id, name FROM things t FULL JOIN groups g ON g.grp = t.grp AND price / (rate + 1) > 200$$);
SELECT verify_who($$SELECT name FROM groups g WHERE NOT EXISTS (SELECT FROM things WHERE strpos(word || 'p', right(name, 1) || 'p') = 3 AND id < 14)$$);
SELECT verify_who($$SELECT id, EXISTS (SELECT FROM groups WHERE gcd(grp, id) = 4), id > ANY (SELECT 50 * grp FROM groups) FROM things ORDER BY id DESC LIMIT 30$$);

-- A join with no rows on its right side keeps the left ones, however it would have found matches.
SELECT test, verify(format($$SELECT id, name FROM things t LEFT JOIN groups g ON %s AND g.rate * 2 < 0 UNION ALL SELECT 0, name FROM groups$$, test))
FROM unnest(ARRAY['g.grp = t.grp', 'g.parent < t.grp', 't.grp BETWEEN g.parent AND g.grp', 'g.grp <> t.grp']) AS test;
