"""The tables and routines of a store, in the first schema of the search path."""

import psycopg

from swale.store.interface import FORMAT, check_format
from swale.store.postgres.connection import Connection
from swale.store.refusals import foreign, no_store

_MARK = "swale store"

_TABLES = f"""
CREATE TABLE swale_store (format integer NOT NULL, id text NOT NULL);
COMMENT ON TABLE swale_store IS '{_MARK}';
INSERT INTO swale_store VALUES ({FORMAT}, md5(random()::text || clock_timestamp()::text));

CREATE TABLE swale_records (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL)
    WITH (fillfactor = 85, autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE swale_chunks (
    name text COLLATE "C", start bigint, data bytea NOT NULL, written timestamptz DEFAULT clock_timestamp(),
    PRIMARY KEY (name, start)
);

CREATE TABLE swale_leases (engine text PRIMARY KEY, token bytea NOT NULL, expires timestamptz NOT NULL);
"""

# The keys come sorted, and each step locks its key's row, so commits wait only for those that share a
# key with them, and never in a circle. An absent key is locked by a row that is inserted and deleted
# again. The procedure ends the transaction itself: no lock is held while the server waits for the client.
_COMMIT = """
CREATE PROCEDURE {name}(
    keys text[], steps bytea, expected bytea[], given bytea[], channel text, {mode} failed text[]
) LANGUAGE plpgsql AS $$
DECLARE
    k text COLLATE "C";
    step "char";
    i integer := 0;
BEGIN
    FOREACH k IN ARRAY keys LOOP
        step := get_byte(steps, i)::"char";
        i := i + 1;
        IF step = 'p' THEN
            INSERT INTO swale_records VALUES (k, given[i])
                ON CONFLICT (key) DO UPDATE SET value = excluded.value;
        ELSIF step = 'r' THEN
            UPDATE swale_records SET value = given[i] WHERE key = k AND value = expected[i];
        ELSIF step = '+' THEN
            INSERT INTO swale_records AS old VALUES (k, given[i])
                ON CONFLICT (key) DO UPDATE SET value =
                (encode(old.value, 'escape')::bigint + encode(excluded.value, 'escape')::bigint)::text::bytea;
        ELSIF step = 'i' THEN
            INSERT INTO swale_records VALUES (k, given[i]) ON CONFLICT DO NOTHING;
        ELSIF step = '=' THEN
            PERFORM FROM swale_records WHERE key = k AND value = expected[i] FOR SHARE;
        ELSIF step = 'x' THEN
            DELETE FROM swale_records WHERE key = k AND value = expected[i];
        ELSIF step = '0' THEN
            INSERT INTO swale_records VALUES (k, '') ON CONFLICT DO NOTHING;
            IF FOUND THEN
                DELETE FROM swale_records WHERE key = k;
            END IF;
        ELSIF step = 'd' THEN
            DELETE FROM swale_records WHERE key = k;
            IF NOT FOUND THEN
                INSERT INTO swale_records VALUES (k, '') ON CONFLICT (key) DO UPDATE SET value = '';
                DELETE FROM swale_records WHERE key = k;
            END IF;
        END IF;
        IF NOT FOUND THEN
            failed := failed || k;
        END IF;
    END LOOP;
    IF failed IS NOT NULL THEN
        {conflict};
    ELSE
        IF channel IS NOT NULL THEN
            PERFORM pg_notify(channel, '');
        END IF;
        COMMIT;
    END IF;
END $$;
"""

# A result costs a twentieth of a quick commit, so one that has a single check tells of a conflict by an
# error. The others do not, because they are the ones that race, and the server logs each error.
_COMMITS = _COMMIT.format(name="swale_contend", mode="INOUT", conflict="ROLLBACK") + _COMMIT.format(
    name="swale_commit",
    mode="IN",
    conflict="RAISE assert_failure USING MESSAGE = failed[1] || ' has changed'",
)

# A renewal that was decided just before the lease's end may commit just after it. It holds an advisory
# lock meanwhile, for which a reader waits before it calls a lease lapsed; so a lapsed lease stays lapsed.
_LEASES = """
CREATE FUNCTION swale_renew(name text, mine bytea, milliseconds bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('swale lease'), hashtext(name));
    UPDATE swale_leases SET expires = clock_timestamp() + milliseconds * interval '1 ms'
        WHERE engine = name AND token = mine AND expires > clock_timestamp();
    RETURN FOUND;
END $$;

CREATE FUNCTION swale_alive(names text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('swale lease'), hashtext(engine))
        FROM swale_leases WHERE engine = ANY(names) AND expires <= moment;
    RETURN QUERY SELECT engine FROM swale_leases WHERE engine = ANY(names) AND expires > moment;
END $$;
"""

_CREATE = f"SELECT pg_advisory_xact_lock(hashtext('swale store'), 0); {_TABLES} {_COMMITS} {_LEASES}".encode()

_FIND = b"""
SELECT relname::text, obj_description(oid, 'pg_class') FROM pg_class
WHERE relname IN ('swale_store', 'swale_records', 'swale_chunks', 'swale_leases')
    AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
"""


def establish(connection: Connection, url: str, create: bool) -> str:
    """The id of the store in the database, which is created if that is asked and needed."""
    found = dict(connection.script(_FIND))
    if not found:
        if not create:
            raise no_store(url)
        try:
            connection.script(_CREATE)
        except psycopg.errors.DuplicateTable, psycopg.errors.UniqueViolation:
            # Another process was first.
            return establish(connection, url, create=False)
    elif found.get("swale_store") != _MARK:
        raise foreign(url, f"another program's table `{min(found)}`")
    ((version,),) = connection.script(b"SELECT format FROM swale_store")
    check_format(version, url)
    return str(connection.script(b"SELECT id FROM swale_store")[0][0])
