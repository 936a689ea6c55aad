# `docker compose up` runs the demo. EMEND_UPSTREAM points it at a real model: see .env.example.
name: emend

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "3" }

x-emend: &emend
  <<: *confined
  build: .
  init: true
  read_only: true
  # Carries proxy settings, and the variables that a configuration or a suite of your own reads.
  env_file: [{ path: .env, required: false }]
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: ["./config:/app/config:ro"]

services:
  emend:
    <<: *emend
    environment:
      EMEND_HOST: 0.0.0.0
      EMEND_PORT: 8787
      EMEND_LOCALHOST: host.docker.internal
      EMEND_UPSTREAM: ${EMEND_UPSTREAM:-}
      EMEND_UPSTREAM_KEY: ${EMEND_UPSTREAM_KEY:-}
      EMEND_API_KEY: ${EMEND_API_KEY:-}
      EMEND_ADMIN_KEY: ${EMEND_ADMIN_KEY:-}
      EMEND_UPSTREAM_API: ${EMEND_UPSTREAM_API:-}
      EMEND_MODEL: ${EMEND_MODEL:-}
      EMEND_TOOLS: ${EMEND_TOOLS:-}
      EMEND_ESCALATE_TO: ${EMEND_ESCALATE_TO:-}
      EMEND_ESCALATE_UPSTREAM: ${EMEND_ESCALATE_UPSTREAM:-}
      EMEND_ESCALATE_API_KEY: ${EMEND_ESCALATE_API_KEY:-}
      EMEND_ESCALATE_SHARE: ${EMEND_ESCALATE_SHARE:-}
      EMEND_CAPTURE: ${EMEND_CAPTURE:-}
      EMEND_ON_FAILURE: ${EMEND_ON_FAILURE:-}
      EMEND_CONFIG: ${EMEND_CONFIG:-}
      REDIS_URL: redis://redis:6379
    ports: ["127.0.0.1:${GATEWAY_PORT:-8787}:8787"]
    networks: [default, store]
    # Longer than server.drain_ms. An idle gateway stops at once.
    stop_grace_period: 310s
    depends_on: [redis]

  canary:
    <<: *emend
    command: [canary]
    # With a real upstream and no suite it has nothing to do, and exits 0.
    restart: on-failure
    environment:
      EMEND_HOST: 0.0.0.0
      EMEND_PORT: 8788
      EMEND_URL: http://emend:8787/v1
      EMEND_UPSTREAM: ${EMEND_UPSTREAM:-}
      EMEND_CONFIG: ${EMEND_CONFIG:-}
      EMEND_API_KEY: ${EMEND_API_KEY:-}
      CANARY_SUITE: ${CANARY_SUITE:-}
      CANARY_EVERY: ${CANARY_EVERY:-}
    healthcheck: { disable: true }
    depends_on:
      emend: { condition: service_healthy }

  redis:
    <<: *confined
    image: redis:8.2.11-alpine
    user: redis
    command: [redis-server, --save, "60", "1", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    # It has no password, so it has no published port, and a network that only emend joins.
    networks: [store]
    volumes: ["redis:/data"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.1
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["./docker/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:13.4.0
    environment:
      # No account exists, so there is no password. Whoever reaches the port may look, and change nothing.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/emend.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_LOG_LEVEL: warn
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./docker/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./docker/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./docker/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]

networks:
  store: { internal: true }

volumes:
  redis:
  prometheus:
