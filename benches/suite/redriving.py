"""Dead letters sent back on Apache Kafka, beside a confluent-kafka script: `kcat -P` takes no headers."""

import os
from functools import partial

from .brokers import CACHE, LAGTOP, Broker, Kafka
from .decoding import seconds_and_mib
from .measure import medians, row, run

LETTERS = int(os.environ.get("LETTERS", 500_000))
SCRIPT = [str(CACHE / "python/bin/python"), "confluent_redrive.py"]
TRANSACTIONS = {"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1"}


def lagtop(broker: Broker, *args: str) -> list[str]:
    return [LAGTOP, *args, "-b", broker.address]


def turns(broker: Broker, topic: str) -> list[float]:
    redrive = lagtop(broker, "redrive", "--topic", f"{topic}-dlt", "--again", "--execute")
    theirs, their_memory = seconds_and_mib(broker, [*SCRIPT, "send", broker.address, topic, str(LETTERS)])
    ours, memory = seconds_and_mib(broker, redrive)
    _, tenth_memory = seconds_and_mib(broker, [*redrive, "--count", str(LETTERS // 10)])
    return [LETTERS / theirs, LETTERS / ours, their_memory, memory, tenth_memory]


def redriving() -> None:
    with Kafka(TRANSACTIONS) as broker:
        for kind, trace_bytes in [("no traces", 0), ("traces of 4 kB", 4_000)]:
            topic = f"orders-{trace_bytes}"
            for name in [topic, f"{topic}-dlt"]:
                run(lagtop(broker, "topic", "create", name, "--partitions", "6"), broker.environment)
            run([*SCRIPT, "fill", broker.address, topic, str(LETTERS), str(trace_bytes)])
            # Kafka compiles its code meanwhile.
            turns(broker, topic)
            theirs, ours, their_memory, memory, tenth = medians(5, partial(turns, broker, topic))
            row(f"Redrive, {kind}", "letters/s", ours, "a confluent-kafka script", theirs)
            row(f"Redrive, {kind}: peak memory, {LETTERS // 10:,} letters", "MiB", tenth)
            row(
                f"Redrive, {kind}: peak memory, {LETTERS:,} letters",
                "MiB",
                memory,
                "the script",
                their_memory,
            )
