-- Writes the views from :first to :last, of :views in all. Every value is a hash of a number and of a
-- salt, so each run and each version give the same rows.

-- Uniform in [0, 1).
CREATE FUNCTION pg_temp.draw(n bigint, salt integer) RETURNS float8 IMMUTABLE
RETURN (hashint8extended(n, salt) & 4503599627370495)::float8 / 4503599627370496::float8;

-- One of `count` things, of which a few are popular and most are rare.
CREATE FUNCTION pg_temp.popular(count bigint, n bigint, salt integer) RETURNS bigint IMMUTABLE
RETURN floor(count * pg_temp.draw(n, salt) ^ 4);

-- A word of a language: English has half of the numbers, and German, Russian, Greek and Japanese share
-- the rest.
CREATE FUNCTION pg_temp.word(language bigint, n bigint, salt integer) RETURNS text IMMUTABLE
RETURN ('{garden,Coffee,winter,bicycle,Weather,recipe,football,camera,holiday,music,Market,river,
          Garten,Kaffee,Straße,Fahrräder,Wetter,Küche,Fußball,Bücher,Urlaub,Möbel,Markt,Brücke,
          сад,Кофе,зима,велосипед,Погода,рецепт,футбол,камера,отпуск,музыка,Рынок,ёлка,
          κήπος,Καφές,χειμώνας,ποδήλατο,Καιρός,συνταγή,μπάλα,κάμερα,ταξίδι,μουσική,Αγορά,ποτάμι,
          庭,コーヒー,冬,自転車,天気,レシピ,サッカー,カメラ,休日,音楽,市場,かわ}'::text[])
       [1 + 12 * greatest(language % 8 - 3, 0) + floor(12 * pg_temp.draw(n, salt))::integer];

CREATE FUNCTION pg_temp.host(site bigint) RETURNS text IMMUTABLE
RETURN CASE WHEN site % 3 = 0 THEN 'https://www.' ELSE 'https://' END
       || lower(pg_temp.word(0, site, 1)) || site::text || '.example';

INSERT INTO views
SELECT n,
       timestamp '2025-03-01' + (2678400 * (n - 1) / :views) * interval '1 second',
       hashint8extended(pg_temp.popular(:views / 4, n, 2), 0),
       ('{US,DE,RU,JP,GB,GR,IN,BR,FR,CA,AT,CY}'::text[])[1 + pg_temp.popular(12, n, 3)],
       CASE WHEN pg_temp.draw(n, 4) < 0.97 THEN 200 ELSE 404 END,
       20 + pg_temp.popular(9000, n, 5),
       pg_temp.host(site) || '/' || pg_temp.word(0, page, 6) || '/' || pg_temp.word(site, page, 7)
           || '-' || page || CASE WHEN page % 5 = 0 THEN '?utm_source=' || pg_temp.word(0, page, 8) ELSE '' END,
       pg_temp.word(site, page, 7) || ' ' || pg_temp.word(site, page, 9) || ' ' || page / 3
           || ' | ' || pg_temp.word(0, site, 1),
       CASE WHEN pg_temp.draw(n, 10) < 0.6
            THEN pg_temp.host(pg_temp.popular(20000, origin, 11)) || '/' || pg_temp.word(0, origin, 12) || '/' || origin END,
       CASE WHEN pg_temp.draw(n, 13) < 0.15
            THEN pg_temp.word(phrase, phrase, 14) || ' ' || pg_temp.word(phrase, phrase, 15) || ' ' || phrase / 100
            ELSE '' END
FROM (SELECT *, pg_temp.popular(20000, page, 16) AS site
      FROM (SELECT n,
                   pg_temp.popular(:views * 26 / 100, n, 17) AS page,
                   pg_temp.popular(:views / 8, n, 18) AS origin,
                   pg_temp.popular(:views / 10, n, 19) AS phrase
            FROM (SELECT generate_series(:first::bigint, :last) AS n) AS numbers
            OFFSET 0) AS drawn  -- So that each is drawn once.
      OFFSET 0) AS placed;
