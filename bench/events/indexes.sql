CREATE UNIQUE INDEX IF NOT EXISTS accounts_pkey ON accounts (id);
CREATE UNIQUE INDEX IF NOT EXISTS users_pkey ON users (id);
CREATE UNIQUE INDEX IF NOT EXISTS events_pkey ON events (id, occurred_at);
CREATE UNIQUE INDEX IF NOT EXISTS invoices_pkey ON invoices (id);
CREATE UNIQUE INDEX IF NOT EXISTS tickets_pkey ON tickets (id);
CREATE UNIQUE INDEX IF NOT EXISTS campaigns_pkey ON campaigns (id);

-- Without these, PostgreSQL hardly finishes the correlated subqueries.
\if :foreign_keys
CREATE INDEX IF NOT EXISTS users_by_account ON users (account_id);
CREATE INDEX IF NOT EXISTS events_by_account ON events (account_id, occurred_at);
CREATE INDEX IF NOT EXISTS events_by_user ON events (user_id, occurred_at);
CREATE INDEX IF NOT EXISTS invoices_by_account ON invoices (account_id, issued_on);
CREATE INDEX IF NOT EXISTS tickets_by_account ON tickets (account_id);
\endif
