-- What the rows are made of. Every value is a hash of its row's number and of a salt, so each run and
-- each version give the same rows. The psql variable of a table's name says how many it has.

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
