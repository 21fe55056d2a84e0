"""kafka-python, which speaks the protocol itself."""

import signal
import sys
import threading

from kafka import KafkaConsumer, KafkaProducer


def produce(address: str, topic: str) -> None:
    producer = KafkaProducer(bootstrap_servers=address)
    lines = sys.stdin.buffer.read().splitlines()
    for sent in [producer.send(topic, line, line) for line in lines]:
        sent.get()
    producer.close()


def consume(address: str, topic: str, group: str) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    consumer = KafkaConsumer(topic, bootstrap_servers=address, group_id=group)
    while not stop.is_set():
        for records in consumer.poll(200).values():
            for record in records:
                value = record.value.decode()
                print(record.partition, record.offset, value, flush=True)
    consumer.close()


if sys.argv[1] == "produce":
    produce(*sys.argv[2:])
else:
    consume(*sys.argv[2:])
