"""The dashboard on a small and on a very large Kafka cluster."""

import statistics

from .brokers import CACHE, LAGTOP, Kafka
from .measure import cpu_seconds, medians, memory_mib, row, run
from .reports import poll_row
from .terminal import Terminal

IDLE_SECONDS = 10
KEY_PRESSES = 500
# At this pace a day passes in 43 seconds.
CLOCK_SPEED = 2_000
DAY_SECONDS = 86_400


def small() -> None:
    with Kafka() as kafka:
        kafka.load("fill", "orders", 12, 100, 100)
        kafka.load("groups", "orders", 12, 20, 40)
        contenders = {
            "lagtop": [LAGTOP, "-b", kafka.address],
            "kaskade": [f"{CACHE}/peer-kaskade/bin/kaskade", "admin", "-b", kafka.address],
            "kafkatop": [f"{CACHE}/peer-kafkatop/bin/kafkatop", "--kafka-broker", kafka.address, "--all"],
        }

        def first_data(command: list[str]) -> list[float]:
            with Terminal(command, kafka.environment) as terminal:
                return [terminal.until(b"orders")]

        def idle(command: list[str]) -> list[float]:
            with Terminal(command, kafka.environment) as terminal:
                terminal.until(b"orders")
                terminal.watch(2)
                before = cpu_seconds(terminal.pid)
                terminal.watch(IDLE_SECONDS)
                return [memory_mib(terminal.pid), (cpu_seconds(terminal.pid) - before) / IDLE_SECONDS * 100]

        def figures(name: str, rounds: int) -> list[float]:
            return medians(rounds, lambda: first_data(contenders[name])) + idle(contenders[name])

        medians(50, lambda: first_data(contenders["lagtop"]))
        theirs = {name: figures(name, 3) for name in ("kaskade", "kafkatop")}
        ours = figures("lagtop", 15)
        for index, (work, unit) in enumerate(
            [("first data", "s"), ("memory", "MiB"), ("CPU", "% of a core")]
        ):
            for name, their in theirs.items():
                row(f"Dashboard, 20 groups: {work}", unit, ours[index], name, their[index])


def large() -> None:
    with Kafka() as kafka:
        kafka.load("fill", "orders", 10, 100, 100)
        dashboard = [LAGTOP, "-b", kafka.address]
        for groups in (1_000, 10_000):
            kafka.load("groups", "orders", 10, groups, 40)
            work = f"Dashboard, {groups:,} groups x 10 partitions"
            poll_row(f"{work}: one refresh", kafka, groups, 7, 1)
            with Terminal(dashboard, kafka.environment) as terminal:
                terminal.until(b"orders")
                delays = []
                for _ in range(KEY_PRESSES):
                    terminal.watch(0.02)
                    delays.append(terminal.press(b"j"))
                row(f"{work}: key to frame, p99", "s", statistics.quantiles(delays, n=100)[-1])
                row(f"{work}: memory", "MiB", memory_mib(terminal.pid))
                row(f"{work}: peak memory", "MiB", memory_mib(terminal.pid, "VmHWM"))

        # Only the wall clock is sped up, so timeouts are real and each poll is minutes of history.
        fast_clock = {
            "LD_PRELOAD": run(["faketime", "now", "printenv", "LD_PRELOAD"]).strip(),
            "FAKETIME": f"+0 x{CLOCK_SPEED}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        with Terminal([*dashboard, "--interval", "250ms"], kafka.environment | fast_clock) as terminal:
            for day in ("a simulated day", "two simulated days"):
                # A reading in mid-poll is up to a fifth higher than one between polls.
                readings = []
                for _ in range(24):
                    terminal.watch(DAY_SECONDS / 24 / CLOCK_SPEED)
                    readings.append(memory_mib(terminal.pid))
                row(f"{work}: memory after {day}", "MiB", statistics.median(readings[-7:]))
