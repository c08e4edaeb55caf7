# The whole chain on one machine, with a simulated feed: docker compose -f deploy/compose.yml up
# It is for looking around. Nothing has a password, so every port is published on loopback only.
name: gafcast

x-gafcast: &gafcast
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    topic:
      condition: service_completed_successfully

x-stream: &stream
  GAFCAST_KAFKA: kafka:9092
  GAFCAST_TOPIC: samples

services:
  kafka:
    image: &kafka apache/kafka:4.1.2
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 1m
      timeout: 30s
      start_period: 2m
      start_interval: 5s

  # The daemon never creates its input.
  topic:
    image: *kafka
    entrypoint: [/opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092"]
    command: [--create, --if-not-exists, --topic, samples, --partitions, "2"]
    depends_on:
      kafka:
        condition: service_healthy

  gafcast:
    <<: *gafcast
    command: [run]
    environment:
      <<: *stream
      GAFCAST_INVENTORY: /etc/gafcast/inventory.csv
      GAFCAST_PUBLIC_URL: http://localhost:9480
    ports: ["127.0.0.1:9480:9480"]
    volumes:
      - state:/var/lib/gafcast
      - ./inventory.csv:/etc/gafcast/inventory.csv:ro
    stop_grace_period: 2m # for the last snapshots

  feed:
    <<: *gafcast
    entrypoint: [python, /opt/simulated_feed.py]
    environment: *stream
    volumes:
      - ./simulated_feed.py:/opt/simulated_feed.py:ro
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gafcast/gafcast-fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards/gafcast:ro

volumes:
  kafka:
  prometheus:
  state:
