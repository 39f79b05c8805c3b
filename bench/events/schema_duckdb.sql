-- schema.sql in DuckDB's nearest types. It has no domains, partitions or unconstrained numerics.
SET TimeZone = 'UTC';
SET default_null_order = 'nulls_last_on_asc_first_on_desc';
SET integer_division = true;

CREATE TYPE plan_tier AS ENUM ('free', 'starter', 'team', 'business', 'enterprise');
CREATE TYPE event_kind AS ENUM
    ('page_view', 'click', 'search', 'create_project', 'invite', 'export', 'purchase', 'error');
CREATE TYPE ticket_priority AS ENUM ('low', 'normal', 'high', 'urgent');

CREATE TABLE accounts (
    id uuid, name text COLLATE en_us, plan plan_tier, country text, seats integer, referred_by uuid,
    settings json, created_at timestamptz, churned_at timestamptz);
CREATE TABLE users (
    id uuid, account_id uuid, email text, full_name text COLLATE en_us, is_admin boolean,
    time_zone text, signed_up_at timestamptz, deleted_at timestamptz);
CREATE TABLE events (
    id bigint, occurred_at timestamptz, account_id uuid, user_id uuid, session_id uuid,
    kind event_kind, path text, device text, duration interval, latency_ms double,
    revenue decimal(18, 4), properties json);
CREATE TABLE invoices (
    id bigint, account_id uuid, issued_on date, amount decimal(18, 4), currency text, status text,
    paid_at timestamptz);
CREATE TABLE tickets (
    id integer, account_id uuid, reporter_id uuid, priority ticket_priority, subject text,
    satisfaction smallint, opened_at timestamptz, resolved_at timestamptz);
CREATE TABLE campaigns (
    id integer, name text, budget decimal(18, 4), starts_at timestamptz, ends_at timestamptz);
