-- Grafana's user. It can read whatever casework makes, also after a rebuild, and can change nothing.
-- Compose runs this at PostgreSQL's first start, with psql.
\getenv password READER_PASSWORD
CREATE ROLE grafana LOGIN PASSWORD :'password';
ALTER ROLE grafana SET statement_timeout = '30s';
ALTER DEFAULT PRIVILEGES FOR ROLE casework GRANT USAGE ON SCHEMAS TO grafana;
ALTER DEFAULT PRIVILEGES FOR ROLE casework GRANT SELECT ON TABLES TO grafana;
