-- Fills the tables, with as many rows as the psql variables of their names say. Every value is a
-- hash of its row's number and of a salt, so each run and each version give the same rows.

-- Uniform in [0, 1).
CREATE FUNCTION pg_temp.draw(n bigint, salt integer) RETURNS float8 IMMUTABLE
RETURN (hashint8extended(n, salt) & 4503599627370495)::float8 / 4503599627370496::float8;

-- The same, crowded towards 0: a tenth of the range gets nearly half of the draws.
CREATE FUNCTION pg_temp.skewed(n bigint, salt integer) RETURNS float8 IMMUTABLE
RETURN pg_temp.draw(n, salt) * pg_temp.draw(n, salt) * pg_temp.draw(n, salt);

CREATE FUNCTION pg_temp.pick(choices text[], share float8) RETURNS text IMMUTABLE
RETURN choices[1 + floor(share * cardinality(choices))::integer];

CREATE FUNCTION pg_temp.key(kind text, n bigint) RETURNS uuid STABLE
RETURN md5(kind || n)::uuid;

-- Some days after the start of 2025, to the millisecond.
CREATE FUNCTION pg_temp.moment(days float8) RETURNS timestamptz STABLE
RETURN timestamptz '2025-01-01 00:00+00' + floor(days * 86400000) * interval '1 millisecond';

CREATE FUNCTION pg_temp.account_of(user_number bigint) RETURNS uuid STABLE
RETURN pg_temp.key('account', floor(:accounts * pg_temp.draw(user_number, 1) * pg_temp.draw(user_number, 2))::bigint);

INSERT INTO accounts
SELECT pg_temp.key('account', n),
       pg_temp.pick('{Acme,apex,Åland,Borealis,birch,Cobalt,Çelik,deltaWorks,Élan,Ember,Fjord,iris,
                      Kestrel,Lumen,Müller,Nimbus,Øresund,Quartz,Señal,Zephyr}', pg_temp.draw(n, 10))
           || ' ' || pg_temp.pick('{Labs,GmbH,Studio,"& Co",Systems,Health}', pg_temp.draw(n, 11))
           || ' ' || n,
       pg_temp.pick('{free,starter,team,team,business,enterprise}',
                    pg_temp.draw(n, 12) * (0.5 + pg_temp.draw(n, 13) / 2))::plan_tier,
       pg_temp.pick('{US,DE,GB,IN,BR,FR,NULL,JP,CA,SE,AU,TR}', pg_temp.skewed(n, 14)),
       1 + floor(200 * pg_temp.skewed(n, 15)),
       CASE WHEN pg_temp.draw(n, 16) < 0.2
            THEN pg_temp.key('account', floor(n * pg_temp.skewed(n, 17))::bigint) END,
       jsonb_build_object(
           'sso', pg_temp.draw(n, 18) < 0.15,
           'industry', pg_temp.pick('{software,retail,finance,education,NULL}', pg_temp.draw(n, 19)),
           'integrations', pg_temp.pick(ARRAY['[]', '["chat"]', '["chat", "git"]', '["crm", "git"]'],
                                        pg_temp.draw(n, 20))::jsonb),
       pg_temp.moment(-90 - 700 * pg_temp.draw(n, 21)),
       CASE WHEN pg_temp.draw(n, 22) < 0.12 THEN pg_temp.moment(181 * pg_temp.draw(n, 23)) END
FROM generate_series(0::bigint, :accounts - 1) AS n;

-- Users sign up at an even rate, from 90 days before the first event to the last.
INSERT INTO users
SELECT pg_temp.key('user', n),
       pg_temp.account_of(n),
       pg_temp.pick('{ana,Ben,chloe,d.kim,eli+test,farah,qa_bot,hugo}', pg_temp.draw(n, 30)) || n || '@'
           || pg_temp.pick('{mail.example,corp.example,Mail.Example,uni.example,post.example,shop.example}',
                           pg_temp.skewed(n, 31)),
       pg_temp.pick('{Ana,Ángel,Ben,Chloé,dana,Émile,Farah,Hugo,Łukasz,Zoë,陽菜,NULL}', pg_temp.draw(n, 32))
           || ' ' || pg_temp.pick('{Abe,Åberg,"de Vries",Diaz,Kim,McLeod,Müller,Novák,O''Neil,Öztürk}',
                                  pg_temp.draw(n, 33)),
       pg_temp.draw(n, 34) < 0.1,
       pg_temp.pick('{America/New_York,Europe/Berlin,America/Los_Angeles,Asia/Kolkata,UTC,Australia/Sydney}',
                    pg_temp.skewed(n, 35)),
       pg_temp.moment(-90 + 271 * (n + pg_temp.draw(n, 36)) / :users),
       CASE WHEN pg_temp.draw(n, 37) < 0.04 THEN pg_temp.moment(181 + pg_temp.draw(n, 38)) END
FROM generate_series(0::bigint, :users - 1) AS n;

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
            FROM generate_series(1::bigint, :events) AS n OFFSET 0
        ) AS numbered OFFSET 0
    ) AS dated OFFSET 0
) AS assigned;

INSERT INTO invoices
SELECT n,
       pg_temp.key('account', floor(:accounts * pg_temp.draw(n, 80) * (0.6 + 0.4 * pg_temp.draw(n, 81)))::bigint),
       date '2025-01-01' + day,
       pg_temp.pick('{12,29.9,8.25,99.00,4.125}', pg_temp.draw(n, 82))::numeric
           * (1 + floor(100 * pg_temp.skewed(n, 83))::integer)
           * CASE status WHEN 'refunded' THEN -1 ELSE 1 END,
       pg_temp.pick('{USD,EUR,GBP,JPY}', pg_temp.skewed(n, 84)),
       status,
       CASE WHEN status IN ('paid', 'refunded') THEN pg_temp.moment(day + 60 * pg_temp.skewed(n, 85)) END
FROM generate_series(1::bigint, :invoices) AS n,
     LATERAL (SELECT (365 * (n - 1) / :invoices)::integer - 184 AS day,
                     pg_temp.pick('{paid,paid,paid,open,refunded,void}', pg_temp.skewed(n, 86)) AS status) AS drawn;

INSERT INTO tickets
SELECT n,
       pg_temp.account_of(reporter),
       CASE WHEN pg_temp.draw(n, 91) < 0.9 THEN pg_temp.key('user', reporter) END,
       pg_temp.pick('{normal,low,high,urgent}', pg_temp.skewed(n, 92))::ticket_priority,
       pg_temp.pick('{"","Re: ","URGENT: ","Fwd: "}', pg_temp.skewed(n, 93))
           || pg_temp.pick('{"Cannot log in","Refund for invoice","Export is slow","Password reset",
                             "Billing address","Error 502 on upload","SSO login loop","Feature request"}',
                           pg_temp.draw(n, 94))
           || CASE WHEN pg_temp.draw(n, 95) < 0.4 THEN ' #' || floor(9000 * pg_temp.draw(n, 96)) ELSE '' END,
       CASE WHEN pg_temp.draw(n, 97) < 0.5 THEN 5 - floor(5 * pg_temp.skewed(n, 98)) END,
       pg_temp.moment(day),
       CASE WHEN pg_temp.draw(n, 99) < 0.9 THEN pg_temp.moment(day + 0.01 + 12 * pg_temp.skewed(n, 100)) END
FROM generate_series(1::bigint, :tickets) AS n,
     LATERAL (SELECT 181 * (n - pg_temp.draw(n, 89)) / :tickets AS day) AS dated,
     LATERAL (SELECT floor(:users * (90 + day) / 271 * pg_temp.draw(n, 90))::bigint AS reporter) AS drawn;

INSERT INTO campaigns
SELECT n,
       pg_temp.pick('{Launch,Webinar,Discount,Newsletter}', pg_temp.draw(n, 110)) || ' ' || n,
       250 * (1 + floor(40 * pg_temp.draw(n, 111))::integer),
       pg_temp.moment(7 * (n - 1)),
       pg_temp.moment(7 * (n - 1) + 2 + floor(12 * pg_temp.draw(n, 112)))
FROM generate_series(1, 24) AS n;
