# Pausegate on one host, with PostgreSQL and a Temporal server. Needs Docker Compose 2.23.1 or newer.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --build --wait
#
# The password may hold URL characters such as @ : / # and %. Temporal cannot take a space, " or \ in it.
name: pausegate

x-password: &password ${POSTGRES_PASSWORD:?set it in .env or in the environment}

x-long-running: &long-running
  restart: unless-stopped
  stop_grace_period: 40s

x-one-shot: &one-shot
  restart: on-failure:5

x-health-timing: &health-timing
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 60s

x-pausegate: &pausegate
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    PAUSEGATE_DATABASE_URL: postgresql://pausegate@postgres/pausegate
    # Outside the URL, where it would need escaping.
    PGPASSWORD: *password
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: default
    PAUSEGATE_ALLOWED_NETWORKS: ${PAUSEGATE_ALLOWED_NETWORKS:-}
    PAUSEGATE_PUBLIC_URL: ${PAUSEGATE_PUBLIC_URL:-}
    PAUSEGATE_TEMPORAL_UI_URL: http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}
    PAUSEGATE_OIDC_ISSUER: ${PAUSEGATE_OIDC_ISSUER:-}
    PAUSEGATE_OIDC_AUDIENCE: ${PAUSEGATE_OIDC_AUDIENCE:-}
    PAUSEGATE_OIDC_CLIENT_ID: ${PAUSEGATE_OIDC_CLIENT_ID:-}
    PAUSEGATE_OIDC_CLIENT_SECRET: ${PAUSEGATE_OIDC_CLIENT_SECRET:-}
    PAUSEGATE_RETENTION_DAYS: ${PAUSEGATE_RETENTION_DAYS:-}
    PAUSEGATE_SIGNING_KEY: ${PAUSEGATE_SIGNING_KEY:-}
    PAUSEGATE_ENCRYPTION_KEYS: ${PAUSEGATE_ENCRYPTION_KEYS:-}
    PAUSEGATE_ALLOWED_TASK_QUEUES: ${PAUSEGATE_ALLOWED_TASK_QUEUES:-}
    PAUSEGATE_WORKFLOW_KEY: ${PAUSEGATE_WORKFLOW_KEY:-}
    PAUSEGATE_LIFECYCLE_WEBHOOK_URL: ${PAUSEGATE_LIFECYCLE_WEBHOOK_URL:-}
    PAUSEGATE_LIFECYCLE_WEBHOOK_SECRET: ${PAUSEGATE_LIFECYCLE_WEBHOOK_SECRET:-}
    PAUSEGATE_SMTP_URL: ${PAUSEGATE_SMTP_URL:-}
    PAUSEGATE_MAIL_FROM: ${PAUSEGATE_MAIL_FROM:-}
    PAUSEGATE_NOTIFY_WEBHOOK_URL: ${PAUSEGATE_NOTIFY_WEBHOOK_URL:-}
    PAUSEGATE_NOTIFY_WEBHOOK_SECRET: ${PAUSEGATE_NOTIFY_WEBHOOK_SECRET:-}

x-after-set-up: &after-set-up
  migrate:
    condition: service_completed_successfully
  temporal-namespace:
    condition: service_completed_successfully

services:
  postgres:
    <<: *long-running
    image: postgres:17.6-bookworm
    user: postgres
    # The pools of Temporal's four services alone can outgrow the default of 100.
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: pausegate
      POSTGRES_PASSWORD: *password
      POSTGRES_DB: pausegate
    volumes:
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      <<: *health-timing
      # Over TCP, because the temporary server of the first start answers on the Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pausegate]

  temporal-schema:
    <<: *one-shot
    image: &temporal-tools temporalio/admin-tools:1.31.0
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: pausegate
      SQL_PASSWORD: *password
    entrypoint: [/bin/sh, -euc]
    # Each step leaves alone what is already there, so this runs on every start.
    command:
      - |
        set_up() {
          temporal-sql-tool --db "$$1" create
          temporal-sql-tool --db "$$1" setup-schema -v 0.0
          temporal-sql-tool --db "$$1" update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        set_up temporal temporal
        set_up temporal_visibility visibility
    depends_on:
      postgres:
        condition: service_healthy

  temporal:
    <<: *long-running
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: pausegate
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic-config.yaml
    configs:
      - source: temporal-dynamic-config
        target: /etc/temporal/dynamic-config.yaml
    ports:
      - 127.0.0.1:${TEMPORAL_PORT:-7233}:7233
    healthcheck:
      <<: *health-timing
      # The image has no Temporal client.
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      temporal-schema:
        condition: service_completed_successfully

  temporal-namespace:
    <<: *one-shot
    image: *temporal-tools
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -euc]
    # The server opens its port a little before it takes calls.
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default || sleep 2
        done
        exit 1
    depends_on:
      temporal:
        condition: service_healthy

  temporal-ui:
    <<: *long-running
    image: temporalio/ui:2.49.1
    user: temporal
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
    depends_on:
      temporal:
        condition: service_healthy

  migrate:
    <<: [*pausegate, *one-shot]
    command: [pausegate, db, upgrade]
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: [*pausegate, *long-running]
    command: [pausegate, api, --host, 0.0.0.0, --port, "3900"]
    ports:
      - 127.0.0.1:${PAUSEGATE_API_PORT:-3900}:3900
    healthcheck:
      <<: *health-timing
      test:
        - CMD
        - python
        - -c
        - &fetch import sys, urllib.request; urllib.request.urlopen(sys.argv[1])
        - http://127.0.0.1:3900/api/v1/health
    depends_on: *after-set-up

  worker:
    <<: [*pausegate, *long-running]
    command: [pausegate, worker, --health-port, "3901"]
    deploy:
      replicas: 2
    healthcheck:
      <<: *health-timing
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:3901/"]
    depends_on: *after-set-up

configs:
  # The server does not start without this file.
  temporal-dynamic-config:
    content: "{}"

volumes:
  postgres-data:
