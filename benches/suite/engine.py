"""The engine beside Apache Kafka: start, throughput, latency and commits."""

import re
import time
from collections.abc import Callable, Sequence

from .brokers import Broker, Engine, Kafka, kafka_tool
from .measure import cpu_seconds, median, medians, memory_mib, row, run, seconds

RECORDS, RECORD_BYTES = 1_000_000, 1024
GIB_EACH_WAY = RECORDS * RECORD_BYTES / (1 << 30)
PACED_RECORDS_PER_SECOND = 10_000
ROUNDS = 3


def compare(works: Sequence[tuple[str, str]], figures: Callable[[type[Broker]], Sequence[float]]) -> None:
    for (work, unit), ours, theirs in zip(works, figures(Engine), figures(Kafka), strict=True):
        row(work, unit, ours, "Kafka", theirs)


def start() -> None:
    def once(kind: type[Broker]) -> list[float]:
        with kind() as broker:
            time.sleep(2)
            return [broker.first_start, memory_mib(broker.process.pid)]

    works = [("Start on a new folder, to the first Metadata reply", "s"), ("Idle memory", "MiB")]
    compare(works, lambda kind: medians(5, lambda: once(kind)))


def java_round(broker: Broker, topic: str) -> tuple[float, float]:
    # The tool's own random payloads would cost more than the sending does.
    payload = broker.folder / "payload"
    payload.write_text("x" * RECORD_BYTES)
    common = ["--bootstrap-server", broker.address, "--topic", topic, "--num-records", str(RECORDS)]
    producer = kafka_tool(
        "ProducerPerformance", *common, "--payload-file", str(payload), "--throughput", "-1"
    )
    produced = float(re.findall(r"([\d.]+) records/sec", run(producer))[-1])
    return produced, float(run(kafka_tool("ConsumerPerformance", *common)).strip().split(",")[-1])


def librdkafka_round(broker: Broker, topic: str) -> tuple[float, float]:
    kcat = ["kcat", "-q", "-b", broker.address, "-t", topic]
    produced = RECORDS / seconds([*kcat, "-P", "-l", str(broker.folder / "lines")])
    # With its default queue limits librdkafka pauses for a second whenever the queue fills.
    unpaused = ["-X", f"queued.min.messages={RECORDS}", "-X", "queued.max.messages.kbytes=2097151"]
    return produced, RECORDS / seconds(
        [*kcat, "-C", "-o", "beginning", "-c", str(RECORDS), "-f", "", *unpaused]
    )


def wire() -> None:
    def figures(kind: type[Broker]) -> list[float]:
        with kind() as broker:
            (broker.folder / "lines").write_bytes((b"x" * RECORD_BYTES + b"\n") * RECORDS)

            def once(client: Callable[[Broker, str], tuple[float, float]]) -> list[float]:
                topic = f"load-{time.monotonic_ns()}"
                broker.load("fill", topic, 1, 0, 0)
                before, began = cpu_seconds(broker.process.pid), time.perf_counter()
                rates = client(broker, topic)
                spent = cpu_seconds(broker.process.pid) - before
                return [*rates, spent / GIB_EACH_WAY, spent / (time.perf_counter() - began) * 100]

            once(java_round)
            loaded = medians(ROUNDS, lambda: once(java_round)) + medians(
                ROUNDS, lambda: once(librdkafka_round)
            )
            broker.load("fill", "paced", 1, 0, 0)
            return [*loaded, float(broker.load("latency", "paced", PACED_RECORDS_PER_SECOND, 10))]

    each = [
        ("produce", "records/s"),
        ("consume", "records/s"),
        ("broker CPU per GiB in and out", "s"),
        ("broker load meanwhile", "% of a core"),
    ]
    works = [
        (f"{client}: {work}", unit) for client in ("Kafka's perf tools", "librdkafka") for work, unit in each
    ]
    compare([*works, ("Produce latency at 10,000 records/s, p99", "s")], figures)


def commits() -> None:
    def figures(kind: type[Broker]) -> list[float]:
        with kind() as broker:
            broker.load("fill", "orders", 1, 1, 1)
            broker.load("groups", "orders", 1, 100, 0)
            broker.load("commits", "orders", 100, 20 if kind is Kafka else 1)
            return [median(3, lambda: float(broker.load("commits", "orders", 100, 3)))]

    compare([("Offset commits, 100 consumers", "commits/s")], figures)


def library() -> None:
    for line in run(["cargo", "bench", "--quiet", "--locked", "--bench", "in_process"]).splitlines():
        work, ours, peer, theirs = line.split("\t")
        row(work, "MiB/s", float(ours), peer, float(theirs))
