"""Restarts with many bytes and with many partitions, each also at a tenth of the size."""

import shutil
import signal
import tempfile
import time

from .brokers import Broker
from .engine import compare

RECORDS_PER_GIB = 1 << 20


def restarts(kind: type[Broker], partitions: int, records_each: int) -> list[float]:
    """Seconds until every partition gives its right log end: after `kill -9`, then after a clean stop."""
    with kind() as broker:
        broker.load("fill", "logs", partitions, records_each, 1024)
        taken = []
        for how in (signal.SIGKILL, signal.SIGTERM):
            broker.stop(how)
            began = time.perf_counter()
            broker.start()
            broker.load("ready", "logs", partitions * records_each)
            taken.append(time.perf_counter() - began)
        return taken


def compare_restarts(size: str, partitions: int, records_each: int) -> None:
    works = [(f"Restart with {size}, after {how}", "s") for how in ("`kill -9`", "a clean stop")]
    compare(works, lambda kind: restarts(kind, partitions, records_each))


def restart() -> None:
    most_gib = max(1, min(10, shutil.disk_usage(tempfile.gettempdir()).free >> 31))
    for gib in (1, most_gib):
        compare_restarts(f"{gib} GiB", 8, gib * RECORDS_PER_GIB // 8)
    for partitions in (1_000, 10_000):
        compare_restarts(f"{partitions:,} partitions", partitions, 10)
