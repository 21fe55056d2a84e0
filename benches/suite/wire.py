"""A million records into a broker and out again, with three clients, and the kernel's cost of doing so."""

import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Callable

from .brokers import Broker, kafka_tool
from .engine import compare
from .measure import cpu_meter, median, medians, row, run, seconds

RECORDS, RECORD_BYTES = 1_000_000, 1024
GIB_EACH_WAY = RECORDS * RECORD_BYTES / (1 << 30)
ROUNDS = 5

# Records per second: produced, then consumed.
Client = Callable[[Broker, str], tuple[float, float]]


def perf_tools(broker: Broker, topic: str) -> tuple[float, float]:
    # The tool's own random payloads would cost more than the sending does.
    payload = broker.folder / "payload"
    payload.write_text("x" * RECORD_BYTES)
    common = ["--bootstrap-server", broker.address, "--topic", topic, "--num-records", str(RECORDS)]
    producer = kafka_tool(
        "ProducerPerformance", *common, "--payload-file", str(payload), "--throughput", "-1"
    )
    produced = float(re.findall(r"([\d.]+) records/sec", run(producer))[-1])
    return produced, float(run(kafka_tool("ConsumerPerformance", *common)).strip().split(",")[-1])


def librdkafka(broker: Broker, topic: str) -> tuple[float, float]:
    kcat = ["kcat", "-q", "-b", broker.address, "-t", topic]
    produced = RECORDS / seconds([*kcat, "-P", "-l", str(broker.folder / "lines")])
    # With its default queue limits librdkafka pauses for a second whenever the queue fills.
    unpaused = ["-X", f"queued.min.messages={RECORDS}", "-X", "queued.max.messages.kbytes=2097151"]
    return produced, RECORDS / seconds(
        [*kcat, "-C", "-o", "beginning", "-c", str(RECORDS), "-f", "", *unpaused]
    )


def bare_client(broker: Broker, topic: str) -> tuple[float, float]:
    produced = RECORDS / seconds(broker.load_command("push", topic, RECORDS, RECORD_BYTES))
    return produced, RECORDS / seconds(broker.load_command("pull", topic, RECORDS))


CLIENTS: dict[str, Client] = {
    "Kafka's perf tools": perf_tools,
    "librdkafka": librdkafka,
    "A bare client": bare_client,
}
WORKS = [
    ("produce", "records/s"),
    ("consume", "records/s"),
    ("broker CPU per GiB in and out", "s"),
    ("client CPU per GiB in and out", "s"),
]


def one_round(broker: Broker, client: Client) -> list[float]:
    topic = f"load-{time.monotonic_ns()}"
    broker.load("fill", topic, 1, 0, 0)
    spent = cpu_meter(broker.process.pid)
    rates = client(broker, topic)
    # The last sync belongs to this round.
    time.sleep(2)
    costs = [cpu / GIB_EACH_WAY for cpu in spent()]
    # The next round reuses these pages. A virtual machine's host charges dearly for new ones.
    broker.load("delete", topic)
    time.sleep(1)
    return [*rates, *costs]


def kernel_floor() -> float:
    """CPU seconds per GiB to move bytes from a socket to a file, sync it, and send it back."""
    total, chunk = RECORDS * RECORD_BYTES, 512_000

    def client(address: tuple[str, int]) -> None:
        buffer = bytearray(chunk)
        with socket.create_connection(address) as server:
            for _ in range(total // chunk):
                server.sendall(buffer)
            while server.recv_into(buffer):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryFile(buffering=0) as file:
        threading.Thread(target=client, args=[listener.getsockname()]).start()
        with listener.accept()[0] as connection:
            buffer, began = bytearray(chunk), time.thread_time()
            for _ in range(total // chunk):
                connection.recv_into(buffer, chunk, socket.MSG_WAITALL)
                file.write(buffer)
            os.fdatasync(file)
            connection.sendfile(file, 0, total)
            return (time.thread_time() - began) / GIB_EACH_WAY


def wire() -> None:
    def figures(kind: type[Broker]) -> list[float]:
        with kind() as broker:
            (broker.folder / "lines").write_bytes((b"x" * RECORD_BYTES + b"\n") * RECORDS)

            def measured(client: Client) -> list[float]:
                one_round(broker, client)
                return medians(ROUNDS, lambda: one_round(broker, client))

            return [figure for client in CLIENTS.values() for figure in measured(client)]

    works = [(f"{client}: {work}", unit) for client in CLIENTS for work, unit in WORKS]
    compare(works, figures)
    row("No broker, only the system calls: CPU per GiB in and out", "s", median(ROUNDS, kernel_floor))
