# A broker, the sample and the service: docker compose -f consumers/kafka/compose.yaml up --build
# All share the broker's network, so the config's localhost:9092 holds inside and outside.
x-textshoal: &textshoal
  build:
    context: ../..
    dockerfile: consumers/kafka/Dockerfile
  network_mode: service:kafka

services:
  kafka:
    image: apache/kafka:4.3.2
    ports: ["127.0.0.1:9092:9092"]
    # The service's state refers to these topics, so both volumes must last equally long.
    volumes: ["kafka-data:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: dGV4dHNob2FsLWthZmthMQ
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://0.0.0.0:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://localhost:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list
      interval: 5s
      retries: 20

  producer:
    <<: *textshoal
    command: python /etc/textshoal/producer.py kafka://localhost:9092/news
    depends_on:
      kafka: {condition: service_healthy}

  textshoal:
    <<: *textshoal
    volumes: ["state:/var/lib/textshoal"]
    restart: on-failure
    stop_grace_period: 1m
    depends_on:
      producer: {condition: service_completed_successfully}

volumes:
  kafka-data:
  state:
