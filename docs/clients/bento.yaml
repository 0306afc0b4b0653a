# Brings a Kafka topic and a webhook into labeltide's feed `default`. Keep the inputs that you have.
input:
  broker:
    inputs:
      - kafka_franz:
          seed_brokers: ["127.0.0.1:9092"]
          topics: [tickets]
          consumer_group: labeltide
      - http_server:
          address: 127.0.0.1:8090
          path: /tickets

# From {"ticket_id": 7, "body": "..."} to labeltide's own shape.
pipeline:
  processors:
    - mapping: |
        root.id = this.ticket_id
        root.text = this.body

# Bento acknowledges its source only once JetStream has stored the text.
output:
  nats_jetstream:
    urls: ["${NATS_URL}"]
    subject: labeltide.in.default
