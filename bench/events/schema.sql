CREATE TYPE plan_tier AS ENUM ('free', 'starter', 'team', 'business', 'enterprise');
CREATE TYPE event_kind AS ENUM
    ('page_view', 'click', 'search', 'create_project', 'invite', 'export', 'purchase', 'error');
CREATE TYPE ticket_priority AS ENUM ('low', 'normal', 'high', 'urgent');
CREATE DOMAIN email_address AS text CHECK (VALUE LIKE '%_@_%');
CREATE COLLATION human (provider = icu, locale = 'en-US');

CREATE TABLE accounts (
    id          uuid NOT NULL,
    name        text COLLATE human NOT NULL,
    plan        plan_tier NOT NULL,
    country     char(2),
    seats       integer NOT NULL,
    referred_by uuid,
    settings    jsonb NOT NULL,
    created_at  timestamptz NOT NULL,
    churned_at  timestamptz
);

CREATE TABLE users (
    id           uuid NOT NULL,
    account_id   uuid NOT NULL,
    email        email_address NOT NULL,
    full_name    text COLLATE human,
    is_admin     boolean NOT NULL,
    time_zone    text NOT NULL,
    signed_up_at timestamptz NOT NULL,
    deleted_at   timestamptz
);

CREATE TABLE events (
    id          bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    account_id  uuid,  -- Both are NULL for a visitor who has not logged in.
    user_id     uuid,
    session_id  uuid NOT NULL,
    kind        event_kind NOT NULL,
    path        text NOT NULL,
    device      varchar(16),
    duration    interval,
    latency_ms  double precision,
    revenue     numeric,
    properties  jsonb NOT NULL
) PARTITION BY RANGE (occurred_at);

CREATE TABLE events_2025_01 PARTITION OF events FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
CREATE TABLE events_2025_02 PARTITION OF events FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
CREATE TABLE events_2025_03 PARTITION OF events FOR VALUES FROM ('2025-03-01') TO ('2025-04-01');
CREATE TABLE events_2025_04 PARTITION OF events FOR VALUES FROM ('2025-04-01') TO ('2025-05-01');
CREATE TABLE events_2025_05 PARTITION OF events FOR VALUES FROM ('2025-05-01') TO ('2025-06-01');
CREATE TABLE events_2025_06 PARTITION OF events FOR VALUES FROM ('2025-06-01') TO ('2025-07-01');
CREATE TABLE events_default PARTITION OF events DEFAULT;

CREATE TABLE invoices (
    id         bigint NOT NULL,
    account_id uuid NOT NULL,
    issued_on  date NOT NULL,
    amount     numeric NOT NULL,
    currency   char(3) NOT NULL,
    status     text NOT NULL,
    paid_at    timestamptz
);

CREATE TABLE tickets (
    id           integer NOT NULL,
    account_id   uuid NOT NULL,
    reporter_id  uuid,
    priority     ticket_priority NOT NULL,
    subject      text NOT NULL,
    satisfaction smallint,
    opened_at    timestamptz NOT NULL,
    resolved_at  timestamptz
);

CREATE TABLE campaigns (
    id        integer NOT NULL,
    name      text NOT NULL,
    budget    numeric NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at   timestamptz NOT NULL
);
