CREATE TABLE views (
    id         bigint NOT NULL,
    viewed_at  timestamp NOT NULL,
    visitor_id bigint NOT NULL,
    country    text COLLATE :"collation" NOT NULL,
    status     smallint NOT NULL,
    load_ms    integer NOT NULL,
    url        text COLLATE :"collation" NOT NULL,
    title      text COLLATE :"collation" NOT NULL,
    referrer   text COLLATE :"collation",
    search     text COLLATE :"collation" NOT NULL  -- Empty unless the visitor came from a search.
);
