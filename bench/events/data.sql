-- Fills all tables but the events, after draws.sql.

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
