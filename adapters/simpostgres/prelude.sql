-- What a new database gets before its migration: stand-ins for the functions that
-- read the clock or draw at random, and the means to reset it.
CREATE SCHEMA settle;
GRANT USAGE ON SCHEMA settle TO PUBLIC;

-- The setting settle.clock is "start of the transaction|now".
CREATE FUNCTION settle.now() RETURNS timestamptz LANGUAGE sql STABLE
  RETURN split_part(current_setting('settle.clock'), '|', 1)::timestamptz;
CREATE FUNCTION settle.statement_timestamp() RETURNS timestamptz LANGUAGE sql STABLE
  RETURN split_part(current_setting('settle.clock'), '|', 2)::timestamptz;
CREATE FUNCTION settle.clock_timestamp() RETURNS timestamptz LANGUAGE sql RETURN settle.statement_timestamp();
CREATE FUNCTION settle.transaction_timestamp() RETURNS timestamptz LANGUAGE sql STABLE RETURN settle.now();

CREATE FUNCTION settle.round(t timestamptz, digits int) RETURNS timestamptz LANGUAGE sql STABLE
  RETURN pg_catalog.timestamptz(t, least(digits, 6));
CREATE FUNCTION settle."current_timestamp"(digits int DEFAULT 6) RETURNS timestamptz LANGUAGE sql STABLE
  RETURN settle.round(settle.now(), digits);
CREATE FUNCTION settle."localtimestamp"(digits int DEFAULT 6) RETURNS timestamp LANGUAGE sql STABLE
  RETURN settle.round(settle.now(), digits)::timestamp;
CREATE FUNCTION settle."current_time"(digits int DEFAULT 6) RETURNS timetz LANGUAGE sql STABLE
  RETURN settle.round(settle.now(), digits)::timetz;
CREATE FUNCTION settle."localtime"(digits int DEFAULT 6) RETURNS time LANGUAGE sql STABLE
  RETURN settle.round(settle.now(), digits)::time;
CREATE FUNCTION settle."current_date"() RETURNS date LANGUAGE sql STABLE RETURN settle.now()::date;
CREATE FUNCTION settle.age(t timestamptz) RETURNS interval LANGUAGE sql STABLE
  RETURN pg_catalog.age(settle."current_date"()::timestamptz, t);
CREATE FUNCTION settle.age(t timestamp) RETURNS interval LANGUAGE sql STABLE
  RETURN pg_catalog.age(settle."current_date"()::timestamp, t);

-- Draws are numbered far below any id, so that lastval can tell them apart. The
-- setting settle.lastval holds what the first of them hid.
CREATE SEQUENCE settle.draws MINVALUE -9000000000000000000;
GRANT USAGE ON SEQUENCE settle.draws TO PUBLIC;
CREATE FUNCTION settle.lastval() RETURNS int8 LANGUAGE sql RETURN CASE
  WHEN pg_catalog.lastval() > -8000000000000000000 THEN pg_catalog.lastval()
  ELSE current_setting('settle.lastval')::int8 END;
CREATE FUNCTION settle.draw() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  BEGIN
    IF pg_catalog.lastval() > -8000000000000000000 THEN
      PERFORM set_config('settle.lastval', pg_catalog.lastval()::text, false);
    END IF;
  EXCEPTION WHEN object_not_in_prerequisite_state THEN -- there is none yet
  END;
  RETURN encode(sha256(int8send(nextval('settle.draws'))), 'hex');
END $$;
CREATE FUNCTION settle.random() RETURNS float8 LANGUAGE sql
  RETURN ('x' || left(settle.draw(), 13))::bit(52)::int8 / 2 ^ 52;
CREATE FUNCTION settle.gen_random_uuid() RETURNS uuid LANGUAGE sql
  RETURN overlay(overlay(left(settle.draw(), 32) PLACING '4' FROM 13) PLACING '8' FROM 17)::uuid;
CREATE FUNCTION settle.uuid_generate_v4() RETURNS uuid LANGUAGE sql RETURN settle.gen_random_uuid();

-- The user's own objects: not the system's, an extension's or those of this schema.
CREATE VIEW settle.schemas AS
  SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'settle');
CREATE VIEW settle.relations AS
  SELECT oid::regclass AS id, relkind FROM pg_class c WHERE relnamespace IN (TABLE settle.schemas)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e');
CREATE VIEW settle.functions AS
  SELECT oid, pg_get_functiondef(oid) AS definition FROM pg_proc p
  WHERE pronamespace IN (TABLE settle.schemas) AND prokind IN ('f', 'p')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e');

-- A statement for each object that may hold CURRENT_TIMESTAMP, which as a keyword
-- no search path can shadow.
CREATE VIEW settle.definitions AS
  SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', id, attname, pg_get_expr(adbin, adrelid))
  FROM settle.relations JOIN pg_attrdef ON adrelid = id JOIN pg_attribute ON attrelid = id AND attnum = adnum
  WHERE attgenerated = ''
  UNION ALL SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', id,
    'WITH (' || array_to_string(reloptions, ',') || ')', pg_get_viewdef(id))
  FROM settle.relations r JOIN pg_class ON oid = id WHERE r.relkind = 'v'
  UNION ALL SELECT definition FROM settle.functions
  UNION ALL SELECT format('ALTER TABLE %s DROP CONSTRAINT %I, ADD CONSTRAINT %2$I %s', id, conname, pg_get_constraintdef(oid))
  FROM settle.relations JOIN pg_constraint ON conrelid = id WHERE contype = 'c' AND conislocal
  UNION ALL SELECT format('ALTER DOMAIN %s SET DEFAULT %s', oid::regtype, pg_get_expr(typdefaultbin, 0))
  FROM pg_type WHERE typnamespace IN (TABLE settle.schemas) AND typdefaultbin IS NOT NULL
  UNION ALL SELECT format('ALTER POLICY %I ON %s %s %s', polname, id,
    'USING (' || pg_get_expr(polqual, id) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, id) || ')')
  FROM settle.relations JOIN pg_policy ON polrelid = id;

-- It changes whenever the schema does, and is positive.
CREATE VIEW settle.fingerprint AS SELECT (count(*) + sum(xmin::text::int8))::int8 FROM (
  SELECT xmin FROM pg_class UNION ALL SELECT xmin FROM pg_attribute UNION ALL SELECT xmin FROM pg_attrdef
  UNION ALL SELECT xmin FROM pg_constraint UNION ALL SELECT xmin FROM pg_trigger UNION ALL SELECT xmin FROM pg_proc
  UNION ALL SELECT xmin FROM pg_type UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_namespace WHERE nspname !~ '^pg_'
  UNION ALL SELECT xmin FROM pg_sequence UNION ALL SELECT xmin FROM pg_rewrite UNION ALL SELECT xmin FROM pg_policy
) AS catalog;

-- The fingerprint from before the run's first DDL, be that in a function or an
-- extension. No rollback undoes a sequence. CREATE TABLE IF NOT EXISTS at each start
-- is common, and leaves the fingerprint as it was. A refresh may too, so it sets 0.
CREATE SEQUENCE settle.before_ddl MINVALUE 0;
CREATE FUNCTION settle.note_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  IF tg_tag = 'REFRESH MATERIALIZED VIEW' THEN
    PERFORM setval('settle.before_ddl', 0);
  ELSIF pg_sequence_last_value('settle.before_ddl') IS NULL THEN
    PERFORM setval('settle.before_ddl', (TABLE settle.fingerprint));
  END IF;
END $$;

CREATE TABLE settle.tables (id regclass, refill text);
CREATE TABLE settle.sequences (id regclass, value int8, called bool);

CREATE PROCEDURE settle.remember() LANGUAGE plpgsql AS $$
DECLARE
  t regclass;
  columns text;
  seeded bool;
BEGIN
  FOR t IN SELECT id FROM settle.relations WHERE relkind = 'r' ORDER BY id LOOP
    EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = false)', t);
    EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s)', t) INTO seeded;
    SELECT string_agg(quote_ident(attname), ',') INTO columns FROM pg_attribute
      WHERE attrelid = t AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
    IF seeded THEN
      EXECUTE format('CREATE TABLE settle.seed_%s AS SELECT %s FROM ONLY %s', t::oid, columns, t);
    END IF;
    INSERT INTO settle.tables VALUES (t, CASE WHEN seeded THEN
      format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE settle.seed_%s', t, columns, t::oid) END);
  END LOOP;
  FOR t IN SELECT id FROM settle.relations WHERE relkind = 'S' UNION VALUES ('settle.draws'::regclass), ('settle.before_ddl') LOOP
    EXECUTE format('INSERT INTO settle.sequences SELECT $1, last_value, is_called FROM %s', t) USING t;
  END LOOP;
  CREATE EVENT TRIGGER settle ON ddl_command_start EXECUTE FUNCTION settle.note_ddl();
  ALTER EVENT TRIGGER settle ENABLE ALWAYS;
END $$;

-- DELETE would be quicker, but it leaves dead rows, and those decide where new rows
-- go. The order of an unordered query would then depend on earlier runs.
-- It returns false if the schema has changed, which it cannot undo.
CREATE FUNCTION settle.reset() RETURNS bool LANGUAGE plpgsql SET session_replication_role = replica AS $$
DECLARE
  step text;
  before int8 = pg_sequence_last_value('settle.before_ddl');
BEGIN
  IF before IS NOT NULL AND before <> (TABLE settle.fingerprint) THEN
    RETURN false;
  END IF;
  SELECT 'TRUNCATE ' || string_agg(id::text, ',') || ' CASCADE' INTO step FROM settle.tables WHERE pg_relation_size(id) > 0;
  IF step IS NOT NULL THEN
    EXECUTE step;
  END IF;
  FOR step IN SELECT refill FROM settle.tables WHERE refill IS NOT NULL LOOP
    EXECUTE step;
  END LOOP;
  PERFORM setval(id, value, called) FROM settle.sequences;
  RETURN true;
END $$;
