"""Clocks, process figures, and the rows of the result table."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def run(command: Sequence[str], environment: dict[str, str] | None = None) -> str:
    """Standard output of a command that must succeed."""
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def seconds(command: Sequence[str], environment: dict[str, str] | None = None) -> float:
    """Wall time of the whole process, with its output thrown away."""
    began = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def median(rounds: int, sample: Callable[[], float]) -> float:
    return statistics.median(sample() for _ in range(rounds))


def medians(rounds: int, sample: Callable[[], Sequence[float]]) -> list[float]:
    """The median of each of a sample's figures."""
    return [statistics.median(column) for column in zip(*(sample() for _ in range(rounds)), strict=True)]


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":")) / 1024


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def cpu_meter(broker_pid: int) -> Callable[[], list[float]]:
    """Gives the CPU seconds spent since this call: by the broker, and by the clients that have ended."""

    def read() -> list[float]:
        times = os.times()
        return [cpu_seconds(broker_pid), times.children_user + times.children_system]

    before = read()
    return lambda: [now - then for now, then in zip(read(), before, strict=True)]


def figure(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        return figure(value * 1000, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def row(work: str, unit: str, ours: float, peer: str = "", theirs: float | None = None) -> None:
    """A ratio above 1 is in lagtop's favour. For rates more is better; for the rest, less."""
    compared = "|"
    if theirs is not None:
        better, worse = (ours, theirs) if unit.endswith("/s") else (theirs, ours)
        ratio = f"{better / worse:,.{0 if better >= 20 * worse else 2}f}x" if worse else ""
        compared = f"{figure(theirs, unit)} | {ratio}"
    print(f"| {work} | {figure(ours, unit)} | {peer} | {compared} |", flush=True)
