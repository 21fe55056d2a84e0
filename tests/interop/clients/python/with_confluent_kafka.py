"""confluent-kafka, which wraps librdkafka."""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaError, Producer


def produce(address: str, topic: str) -> None:
    outcomes: list[KafkaError | None] = []
    producer = Producer({"bootstrap.servers": address})
    for line in sys.stdin.read().splitlines():
        producer.produce(topic, line, line, on_delivery=lambda error, _: outcomes.append(error))
    producer.flush()
    if any(outcomes):
        sys.exit(f"not delivered: {outcomes}")


def consume(address: str, topic: str, group: str) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = Consumer({"bootstrap.servers": address, "group.id": group})
    consumer.subscribe([topic])
    while not stop.is_set():
        if (record := consumer.poll(0.2)) is None:
            continue
        if record.error():
            sys.exit(str(record.error()))
        value = (record.value() or b"").decode()
        print(record.partition(), record.offset(), value, flush=True)
    consumer.close()


if sys.argv[1] == "produce":
    produce(*sys.argv[2:])
else:
    consume(*sys.argv[2:])
