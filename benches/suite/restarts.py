"""Restarts with many bytes and with many partitions, each also at a tenth of the size."""

import shutil
import signal
import tempfile
import time

from .brokers import Broker, Engine
from .engine import compare
from .measure import row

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


def works(size: str) -> list[tuple[str, str]]:
    return [(f"Restart with {size}, after {how}", "s") for how in ("`kill -9`", "a clean stop")]


def restart() -> None:
    gib = max(1, min(10, shutil.disk_usage(tempfile.gettempdir()).free >> 31))
    compare(works(f"{gib} GiB"), lambda kind: restarts(kind, 8, gib * RECORDS_PER_GIB // 8))
    compare(works("10,000 partitions"), lambda kind: restarts(kind, 10_000, 10))
    for size, partitions, records_each in [
        ("1 GiB", 8, RECORDS_PER_GIB // 8),
        ("1,000 partitions", 1_000, 10),
    ]:
        for (work, unit), taken in zip(works(size), restarts(Engine, partitions, records_each), strict=True):
            row(work, unit, taken)
