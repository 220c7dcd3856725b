# A whole fleet on one machine. docs/operating.md says how to start it.
name: casework

x-role: &role
  image: casework
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  volumes: ["archive:/var/lib/casework"]
  depends_on: [redis, rabbitmq, postgres]
  environment: &fleet
    CASEWORK_REDIS: redis://:${SERVERS_PASSWORD:?set it to letters and digits}@redis:6379
    CASEWORK_AMQP: amqp://casework:${SERVERS_PASSWORD}@rabbitmq:5672
    CASEWORK_DATABASE: postgres://casework:${SERVERS_PASSWORD}@postgres:5432/casework
    CASEWORK_ARCHIVE: /var/lib/casework/archive
    CASEWORK_FILES: /var/lib/casework/files

services:
  api:
    <<: *role
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [api]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *fleet
      CASEWORK_TOKEN_LIST: admin:admin:${CASEWORK_TOKEN:?set it to the token of the first admin}
      # For single sign-on. Each is passed on only if it is set.
      CASEWORK_OIDC_ISSUER:
      CASEWORK_OIDC_AUDIENCE:
      CASEWORK_OIDC_VIEWERS:
      CASEWORK_OIDC_OPERATORS:
      CASEWORK_OIDC_ADMINS:
      CASEWORK_OIDC_OPERATOR_CLAIM:
      CASEWORK_OIDC_TEAMS_CLAIM:
      CASEWORK_OIDC_CLIENT_ID:
      CASEWORK_OIDC_SCOPES:
      CASEWORK_OIDC_PARAM:

  scheduler:
    <<: *role
    command: [scheduler]
    deploy: {replicas: 2}

  worker:
    <<: *role
    command: [worker]
    deploy: {replicas: 2}

  redis:
    image: redis:8
    restart: unless-stopped
    command:
      [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory, 2gb, --maxmemory-policy, noeviction,
       --requirepass, "${SERVERS_PASSWORD}"]
    volumes: ["redis:/data"]

  rabbitmq:
    image: rabbitmq:4
    restart: unless-stopped
    # RabbitMQ files its data under its host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: casework
      RABBITMQ_DEFAULT_PASS: ${SERVERS_PASSWORD}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    # Parallel queries need more than the 64 MB that a container gets.
    shm_size: 512mb
    environment:
      POSTGRES_USER: casework
      POSTGRES_PASSWORD: ${SERVERS_PASSWORD}
      READER_PASSWORD: ${GRAFANA_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data", "./grafana/reader.sql:/docker-entrypoint-initdb.d/reader.sql:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for the admin of Grafana}
      READER_PASSWORD: ${GRAFANA_PASSWORD}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  archive:
  redis:
  rabbitmq:
  postgres:
  prometheus:
