"""The two brokers under test, each in a throw-away folder on loopback."""

import os
import resource
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from .measure import run

CACHE = Path(os.environ["LAGTOP_CACHE"])
LAGTOP = str(Path(os.environ["CARGO_TARGET_DIR"]) / "release/lagtop")
JARS = f"{CACHE}/kafka-4.4.0/*"
START_SECONDS = 600
DESCRIPTORS = 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return int(held.getsockname()[1])


def kafka_tool(name: str, *args: str) -> list[str]:
    return ["java", "-Xmx512M", "-cp", JARS, f"org.apache.kafka.tools.{name}", *args]


class Broker:
    process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="lagtop-bench-")
        self.folder = Path(self.scratch.name)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        # A benchmark may put a relay here, that leads to `relayed`.
        self.relay, self.relayed = f"127.0.0.1:{free_port()}", self.address
        homes = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
        self.environment = os.environ | dict.fromkeys(homes, self.scratch.name)

    def spawn(self) -> subprocess.Popen[bytes]:
        raise NotImplementedError

    def start(self) -> float:
        """Seconds from the spawn to the first Metadata reply."""
        began = time.perf_counter()
        self.process = self.spawn()
        while not self.answers():
            waited = time.perf_counter() - began
            if self.process.poll() is not None or waited > START_SECONDS:
                raise RuntimeError(f"{type(self).__name__} did not start")
            time.sleep(max(0.0002, waited / 200))
        return time.perf_counter() - began

    def answers(self) -> bool:
        metadata_v1_for_no_topics = struct.pack(">ihhihi", 14, 3, 1, 1, -1, 0)
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=START_SECONDS) as connection:
                connection.sendall(metadata_v1_for_no_topics)
                return bool(connection.recv(4))
        except ConnectionError:
            return False

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def load_command(self, *args: object) -> list[str]:
        return [str(CACHE / "bench-load"), self.address, *map(str, args)]

    def load(self, *args: object) -> str:
        return run(self.load_command(*args))

    def __enter__(self) -> Self:
        self.first_start = self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.scratch.cleanup()


class Engine(Broker):
    def __init__(self, descriptors: int = DESCRIPTORS) -> None:
        super().__init__()
        self.descriptors = descriptors

    def spawn(self) -> subprocess.Popen[bytes]:
        # Lowered here and inherited, because a hook between fork and exec would be timed.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (self.descriptors, hard))
        command = [LAGTOP, "serve", "--listen", self.address]
        process = subprocess.Popen(
            command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (self.descriptors, self.descriptors))
        return process


class Kafka(Broker):
    """Apache Kafka's defaults for one node, and the JVM flags of its own start script."""

    def __init__(self, changed: Mapping[str, str] | None = None, node: int = 0, controller: str = "") -> None:
        super().__init__()
        self.controller = controller or f"127.0.0.1:{free_port()}"
        # A second listener, which advertises the relay.
        self.relayed = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.address},RELAYED://{self.relayed}"
        settings = {
            "process.roles": "broker" if controller else "broker,controller",
            "node.id": str(node),
            "listeners": listeners if controller else f"{listeners},CONTROLLER://{self.controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address},RELAYED://{self.relay}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"0@{self.controller}",
            "log.dirs": f"{self.folder}/data",
            "offsets.topic.replication.factor": "1",
            "group.initial.rebalance.delay.ms": "0",
            "log.segment.delete.delay.ms": "0",
            # The engine's durability: acknowledged once in the kernel, and synced within a second.
            "log.flush.interval.ms": "1000",
            "log.flush.scheduler.interval.ms": "1000",
            **(changed or {}),
        }
        self.config = self.folder / "server.properties"
        self.config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        storage = ["java", "-cp", JARS, "kafka.tools.StorageTool"]
        run([*storage, "format", "--config", str(self.config), "--cluster-id", "lagtopBenchmark0000000"])

    def spawn(self) -> subprocess.Popen[bytes]:
        flags = "-Xms1G -Xmx1G -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"
        command = [
            "java",
            *flags.split(),
            "-XX:MaxInlineLevel=15",
            "-cp",
            JARS,
            "kafka.Kafka",
            str(self.config),
        ]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
