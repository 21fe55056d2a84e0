"""Avro and Protobuf to JSON, beside confluent-kafka's Python deserializers on the same records."""

import json
import os
import subprocess
import time
from contextlib import suppress
from functools import partial

from .brokers import CACHE, LAGTOP, Broker, Engine
from .measure import medians, memory_mib, row, run

RECORDS = int(os.environ.get("RECORDS", 200_000))
SERIALIZERS = [str(CACHE / "serializers/bin/python"), "../tests/interop/records/serializers.py"]


def consume(broker: Broker, registry: str, topic: str, count: int) -> list[str]:
    flags = ["--topic", topic, "--count", str(count), "--format", "json", "--schema-registry", registry]
    return [LAGTOP, "consume", "-b", broker.address, *flags]


def seconds_and_mib(broker: Broker, command: list[str]) -> tuple[float, float]:
    """The wall time and the peak memory of the whole process."""
    began, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, env=broker.environment, stdout=subprocess.DEVNULL) as process:
        # The kernel's own figure at the end would include this script's memory from before the exec.
        while process.poll() is None:
            with suppress(StopIteration, OSError):
                peak = memory_mib(process.pid, "VmHWM")
            time.sleep(0.005)
    assert process.returncode == 0
    return time.perf_counter() - began, peak


def turns(broker: Broker, registry: str, kind: str) -> list[float]:
    theirs = float(run([*SERIALIZERS, "time", broker.address, registry, kind, kind, str(RECORDS)]))
    ours, memory = seconds_and_mib(broker, consume(broker, registry, kind, RECORDS))
    _, tenfold_memory = seconds_and_mib(broker, consume(broker, registry, kind, RECORDS * 10))
    return [RECORDS / theirs, RECORDS / ours, memory, tenfold_memory]


def decoding() -> None:
    with (
        Engine() as broker,
        subprocess.Popen([CACHE / "registry/registry"], stdout=subprocess.PIPE) as server,
    ):
        try:
            assert server.stdout
            registry = server.stdout.readline().decode().strip()
            for name in ["Avro", "Protobuf"]:
                kind = name.lower()
                run([*SERIALIZERS, "fill", broker.address, registry, kind, kind, str(RECORDS * 10)])
                first = json.loads(run(consume(broker, registry, kind, 1), broker.environment))
                assert first["decoded"]["value"]["items"][0]["quantity"] == -3
                theirs, ours, memory, tenfold = medians(3, partial(turns, broker, registry, kind))
                row(f"{name} to JSON", "records/s", ours, "confluent-kafka's deserializer", theirs)
                row(f"{name} to JSON: peak memory, {RECORDS:,} records", "MiB", memory)
                row(f"{name} to JSON: peak memory, {RECORDS * 10:,} records", "MiB", tenfold)
        finally:
            server.kill()
