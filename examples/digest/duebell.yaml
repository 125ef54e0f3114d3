kafka:
  brokers: ["${KAFKA_BROKERS}"]
topic: digests
strict: true
partitions: 3
success_topic: true
retry:
  max_age: 3d # a digest that is older than this is not worth sending
managed_destinations:
  encryption_keys: ["${DUEBELL_KEY}"]
  allow_private: [127.0.0.1, "::1"] # only because this example's customers are on this machine
  notify: ops
destination_defaults:
  rate: 20/s # for each customer
  body: '{type: type, data: payload}'
destinations:
  ops:
    url: ${RECEIVER_URL}/ops
