-- Adds the events numbered from :first to :last, after draws.sql.

-- A visit has about eight events, and belongs to one of the oldest users or one of the newest.
-- OFFSET 0 keeps each level's values from being computed again wherever they are used.
INSERT INTO events
SELECT n,
       pg_temp.moment(day + pg_temp.draw(n, 50) / 30),
       pg_temp.account_of(user_number),
       pg_temp.key('user', user_number),
       pg_temp.key('session', visit),
       kind::event_kind,
       CASE WHEN pg_temp.draw(n, 51) < 0.3
            THEN '/projects/' || floor(2000 * pg_temp.skewed(n, 52))
                 || pg_temp.pick('{"",/board,/files,/settings}', pg_temp.draw(n, 53))
            ELSE pg_temp.pick('{/,/dashboard,/reports,/pricing,/docs/start,/docs/API,/settings/billing,
                                /blog/launch?ref=mail}', pg_temp.skewed(n, 52)) END,
       pg_temp.pick('{desktop,phone,tablet,NULL}', pg_temp.skewed(visit, 54)),
       CASE WHEN kind = 'page_view' THEN floor(200 + 600000 * pg_temp.skewed(n, 55)) * interval '1 millisecond' END,
       CASE WHEN pg_temp.draw(n, 56) < 0.95
            THEN floor(1200 + 8000 * pg_temp.draw(n, 57) + 200000 * pg_temp.skewed(n, 58) * pg_temp.skewed(n, 59)) / 100 END,
       CASE WHEN kind = 'purchase'
            THEN pg_temp.pick('{9.99,19,49.5,120.00,0.125,999}', pg_temp.skewed(n, 60))::numeric
                 * (1 + floor(5 * pg_temp.skewed(n, 61))::integer) END,
       jsonb_strip_nulls(jsonb_build_object(
           'browser', pg_temp.pick('{Chrome,Safari,Firefox,Edge,NULL}', pg_temp.skewed(visit, 62)),
           'utm', CASE WHEN pg_temp.draw(visit, 63) < 0.3 THEN jsonb_build_object(
               'source', pg_temp.pick('{search,newsletter,social,partner}', pg_temp.skewed(visit, 64)),
               'medium', pg_temp.pick('{cpc,email,NULL}', pg_temp.draw(visit, 65))) END,
           'variant', CASE WHEN user_number % 4 < 2 THEN pg_temp.pick('{control,new_editor}', pg_temp.draw(user_number, 66)) END,
           'query', CASE WHEN kind = 'search' THEN pg_temp.pick(
               '{invoice,"Export CSV"," export csv",sso,"API key",résumé,"dark mode ",Invoice}', pg_temp.skewed(n, 67)) END,
           'results', CASE WHEN kind = 'search' THEN floor(40 * pg_temp.skewed(n, 68))::integer END,
           'status', CASE WHEN kind = 'error' THEN pg_temp.pick('{500,404,403,502,429}', pg_temp.skewed(n, 69))::integer END))
FROM (
    SELECT n, visit, day,
           CASE WHEN pg_temp.draw(visit, 41) > 0.08 THEN floor(
               floor(:users * (90 + day) / 271)
               * CASE WHEN pg_temp.draw(visit, 42) < 0.6 THEN pg_temp.skewed(visit, 43)
                      ELSE 0.999999 * (1 - pg_temp.skewed(visit, 43)) END)::bigint END AS user_number,
           pg_temp.pick('{page_view,page_view,page_view,click,click,click,search,search,create_project,error,
                          invite,export,purchase}', pg_temp.draw(n, 44) * pg_temp.draw(n, 44)) AS kind
    FROM (
        SELECT n, visit, 181 * 8 * visit::float8 / (:events + 16) AS day
        FROM (
            SELECT n, (n + floor(16 * pg_temp.draw(n, 40))::integer) / 8 AS visit
            FROM generate_series((:first)::bigint, :last) AS n OFFSET 0
        ) AS numbered OFFSET 0
    ) AS dated OFFSET 0
) AS assigned;
