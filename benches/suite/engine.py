"""The engine beside Apache Kafka: start, commits, latency and the library."""

import time
from collections.abc import Callable, Sequence

from .brokers import Broker, Engine, Kafka
from .measure import cpu_meter, median, medians, memory_mib, row, run

COMMIT_SECONDS = 3
PACED_RECORDS_PER_SECOND = 10_000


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


def commits() -> None:
    def figures(kind: type[Broker]) -> list[float]:
        with kind() as broker:
            broker.load("fill", "orders", 1, 1, 1)
            broker.load("groups", "orders", 1, 100, 0)
            broker.load("commits", "orders", 100, 20 if kind is Kafka else 1)

            def once() -> list[float]:
                spent = cpu_meter(broker.process.pid)
                rate = float(broker.load("commits", "orders", 100, COMMIT_SECONDS))
                return [rate, *(cpu / (rate * COMMIT_SECONDS) * 1000 for cpu in spent())]

            return medians(5, once)

    costs = [(f"Offset commits: {side} CPU per 1,000", "s") for side in ("broker", "client")]
    compare([("Offset commits, 100 consumers", "commits/s"), *costs], figures)


def latency() -> None:
    def figures(kind: type[Broker]) -> list[float]:
        with kind() as broker:
            broker.load("fill", "paced", 1, 0, 0)
            paced = ["latency", "paced", PACED_RECORDS_PER_SECOND]
            broker.load(*paced, 30 if kind is Kafka else 1)
            return [median(5, lambda: float(broker.load(*paced, 4)))]

    compare([("Produce latency at 10,000 records/s, p99", "s")], figures)


def library() -> None:
    for line in run(["cargo", "bench", "--quiet", "--locked", "--bench", "in_process"]).splitlines():
        work, ours, peer, theirs = line.split("\t")
        row(work, "MiB/s", float(ours), peer, float(theirs))
