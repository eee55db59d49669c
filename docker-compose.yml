# The stack that `sleepward up` runs, in containers. First run `python3 deploy/write_env.py`; see docs/operations.md.
name: sleepward

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  environment:
    SLEEPWARD_API_TOKEN: ${SLEEPWARD_API_TOKEN:?run python3 deploy/write_env.py}
    SLEEPWARD_API_URL: http://severity:8750
    SLEEPWARD_KAFKA_SERVERS: kafka:9092
    SLEEPWARD_KAFKA_PASSWORD: ${SLEEPWARD_KAFKA_PASSWORD:?run python3 deploy/write_env.py}
    SLEEPWARD_REDIS_URL: redis://:${SLEEPWARD_REDIS_PASSWORD:?run python3 deploy/write_env.py}@redis:6379
  depends_on:
    kafka:
      condition: service_healthy
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8750/health', timeout=4)"]
    interval: 10s
    start_period: 60s

x-kafka-login: &kafka-login >-
  org.apache.kafka.common.security.plain.PlainLoginModule required
  username="sleepward" password="${SLEEPWARD_KAFKA_PASSWORD}" user_sleepward="${SLEEPWARD_KAFKA_PASSWORD}";

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    environment:
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_NODE_ID: "1"
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LISTENERS: BROKER://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: BROKER://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: BROKER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: BROKER:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_LISTENER_NAME_BROKER_PLAIN_SASL_JAAS_CONFIG: *kafka-login
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:8.8.0
    restart: unless-stopped
    user: redis
    environment:
      REDISCLI_AUTH: ${SLEEPWARD_REDIS_PASSWORD}
    # The password goes in on standard input, as the host's users can read a command line.
    command:
      - bash
      - -c
      - >-
        exec redis-server - --appendonly yes --appendfsync always --maxmemory-policy noeviction
        <<< "requirepass $$REDISCLI_AUTH"
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  ingest:
    <<: *service
    command: [serve, ingest, --port, "8750"]
    ports:
      - 127.0.0.1:8751:8750
    volumes:
      - archive:/data/archive

  loopgain:
    <<: *service
    command: [serve, loopgain, --port, "8750"]

  oximetry:
    <<: *service
    command: [serve, oximetry, --port, "8750"]

  ecg:
    <<: *service
    command: [serve, ecg, --port, "8750"]

  severity:
    <<: *service
    command: [serve, severity, --port, "8750"]
    ports:
      - 127.0.0.1:8750:8750
    volumes:
      - archive:/data/archive:ro

volumes:
  archive:
  kafka:
  redis:
