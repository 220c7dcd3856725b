apiVersion: 1
datasources:
  - name: PostgreSQL
    type: grafana-postgresql-datasource
    access: proxy
    url: postgres:5432
    # Anyone who may see a dashboard can send any SQL, so this is the user of reader.sql, which can only read.
    user: grafana
    secureJsonData: {password: $READER_PASSWORD}
    jsonData: {database: casework, sslmode: disable, postgresVersion: 1500, maxOpenConns: 4}
