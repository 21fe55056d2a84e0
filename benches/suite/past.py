"""Opening on the past: how soon and how well trouble is told that began before, and what that costs."""

import bisect
import json
import re
import resource
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile

from .brokers import LAGTOP, Broker, Kafka
from .measure import memory_mib, row, run
from .terminal import Terminal

GROUPS = 500
# As in load/scene.go.
GROUPS_PER_TROUBLE = 5
RECORDS_PER_COMMIT = 6 * 50 * 5
VERDICTS = {
    "stuck": "stalled",
    "frozen": "stalled",
    "slowed": "growing",
    "departed": "no_consumers",
    "storming": "rebalancing",
    "stopped": "no_consumers",
    "healthy": "caught_up",
}
TROUBLED = [
    f"{list(VERDICTS)[index // GROUPS_PER_TROUBLE]}-{index}" for index in range(5 * GROUPS_PER_TROUBLE)
]
CALM_SECONDS, TROUBLE_SECONDS = 120, 300
# Enough for some to meet a troubled group in mid-commit.
COLD_STARTS = 60
PATIENCE_SECONDS = 120
SETTLING_SECONDS = 10
WIDE_PARTITIONS, PARTITIONS_EACH, OFFSETS_MIB = 20_000, 50, 100
# Kafka holds a descriptor for each partition, and needs some for itself.
SPARE_DESCRIPTORS = 1_000
# Each of a start's four reads gives up after 15 seconds.
START_SECONDS = 60


@dataclass
class Page:
    """What one scrape says."""

    taken_at: float
    verdicts: dict[str, str]
    starts: dict[str, float]
    lags: dict[str, float]

    def is_right(self, *troubles: str) -> bool:
        chosen = [(group.partition("-")[0], verdict) for group, verdict in self.verdicts.items()]
        chosen = [(trouble, verdict) for trouble, verdict in chosen if trouble in troubles]
        return bool(chosen) and all(VERDICTS[trouble] == verdict for trouble, verdict in chosen)


def scrape(address: str) -> Page:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}/metrics") as reply:
        text = reply.read().decode()

    def by_group(metric: str) -> list[tuple[str, str, str]]:
        return re.findall(rf'\n{metric}\{{consumergroup="([^"]+)",\w+="([^"]+)"\}} (\S+)', text)

    taken_at = re.search(r"\nlagtop_last_success_timestamp_seconds (\S+)", text)
    starts = by_group("lagtop_consumergroup_trouble_since_timestamp_seconds")
    return Page(
        float(taken_at[1]) if taken_at else 0,
        {group: verdict for group, verdict, _ in by_group("lagtop_consumergroup_verdict")},
        {group: float(at) for group, bound, at in starts if bound != "at_least"},
        {group: float(lag) for group, _, lag in by_group("kafka_consumergroup_lag_sum")},
    )


@contextmanager
def talk(command: list[str], environment: dict[str, str] | None = None) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def hear(process: subprocess.Popen[str]) -> list[str]:
    assert process.stdout
    words = process.stdout.readline().split()
    assert words, f"{process.args!r} has ended"
    return words


def cue(process: subprocess.Popen[str]) -> None:
    print(file=process.stdin, flush=True)


def fresh_home(broker: Broker, config: str = "") -> dict[str, str]:
    """Nothing that an earlier lagtop saw may help the next."""
    home = broker.folder / f"home-{time.time_ns()}"
    (home / "lagtop").mkdir(parents=True)
    (home / "lagtop/config.toml").write_text(config)
    return broker.environment | dict.fromkeys(
        ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"), str(home)
    )


def without_past(kafka: Kafka) -> dict[str, str]:
    return fresh_home(kafka, "[past]\nmax_fetch_mib = 0\nmax_lookups = 0\n")


@contextmanager
def exporter(kafka: Kafka, environment: dict[str, str], *args: str) -> Iterator[str]:
    with talk([LAGTOP, "export", "-b", kafka.address, "--metrics", "127.0.0.1:0", *args], environment) as it:
        yield hear(it)[-1]


def cold_start(kafka: Kafka, *wanted: tuple[str, ...]) -> list[float]:
    """The seconds from the spawn until each set of troubles is told rightly."""
    began, seconds = time.perf_counter(), dict[tuple[str, ...], float]()
    with exporter(kafka, fresh_home(kafka)) as address:
        while True:
            page, waited = scrape(address), time.perf_counter() - began
            seconds = {troubles: waited for troubles in wanted if page.is_right(*troubles)} | seconds
            if len(seconds) == len(wanted):
                return [seconds[troubles] for troubles in wanted]
            assert waited < PATIENCE_SECONDS, page.verdicts
            time.sleep(0.2 if page.verdicts else 0.02)


def settled_start(kafka: Kafka) -> Page:
    """Stopped groups are dated last, and may come after the first page."""
    with exporter(kafka, fresh_home(kafka)) as address:
        return watch(address, SETTLING_SECONDS)[-1]


def watch(address: str, span: float) -> list[Page]:
    pages, deadline = [], time.perf_counter() + span
    while time.perf_counter() < deadline:
        pages.append(scrape(address))
        time.sleep(0.5)
    return [page for page in pages if page.lags]


def start_rows(pages: list[Page], watched: Page, cued_at: float) -> None:
    def worst(troubles: tuple[str, ...], truth: dict[str, float]) -> float:
        groups = [group for group in TROUBLED if group.startswith(troubles)]
        # A start that is only a lower bound counts as unknown.
        return max(
            abs(page.starts.get(group, float("inf")) - truth[group]) for page in pages for group in groups
        )

    row("Start of a stall, against the watcher's: worst", "s", worst(("stuck", "frozen"), watched.starts))
    row("Start of a departure, against the watcher's: worst", "s", worst(("departed",), watched.starts))
    row(
        "Start of a slowdown, against the script's: worst",
        "s",
        worst(("slowed",), dict.fromkeys(TROUBLED, cued_at)),
    )


def rebuilt_rows(kafka: Kafka, watched: list[Page]) -> None:
    # A group has no lag before its first commit.
    watched = list(dropwhile(lambda page: len(page.lags) < len(TROUBLED), watched))
    times, errors = [page.taken_at for page in watched], []
    span = f"{time.time() - times[0]:.0f}s"
    for group in TROUBLED:
        command = [
            LAGTOP,
            "history",
            "-b",
            kafka.address,
            "--group",
            group,
            "--since",
            span,
            "--format",
            "json",
        ]
        for point in json.loads(run(command, fresh_home(kafka)))["groups"][0]["points"]:
            at = datetime.fromisoformat(point["at"]).timestamp()
            if point["source"] == "rebuilt" and times[0] < at < times[-1]:
                after = bisect.bisect(times, at)
                nearest = min(watched[after - 1 : after + 1], key=lambda page: abs(page.taken_at - at))
                errors.append(
                    float("inf") if point["lag"] is None else abs(point["lag"] - nearest.lags[group])
                )
    within = sum(error <= RECORDS_PER_COMMIT for error in errors) / len(errors) * 100
    work = f"Rebuilt lag, {len(errors):,} points"
    row(f"{work}: within one commit's {RECORDS_PER_COMMIT:,} records of the watcher's", "%", within)
    row(f"{work}: median difference", "records", statistics.median(errors))


def verdicts() -> None:
    with_rights = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    with Kafka(with_rights) as kafka, talk(kafka.load_command("scene", GROUPS)) as scene:
        hear(scene)
        chosen = [f"--group={group}" for group in TROUBLED]
        with exporter(kafka, without_past(kafka), "--interval=500ms", *chosen) as watcher:
            watched = watch(watcher, CALM_SECONDS)
            cue(scene)
            cued_at = time.time()
            watched += watch(watcher, TROUBLE_SECONDS)
        assert watched[-1].is_right(*VERDICTS), watched[-1].verdicts

        seconds = [cold_start(kafka, tuple(VERDICTS))[0] for _ in range(COLD_STARTS)]
        work = f"All {GROUPS} verdicts right, 5 minutes into the trouble"
        row(f"{work}: median", "s", statistics.median(seconds))
        row(f"{work}: worst", "s", max(seconds))
        start_rows([settled_start(kafka) for _ in range(3)], watched[-1], cued_at)
        rebuilt_rows(kafka, watched)

        kafka.load("hide")
        hidden = [cold_start(kafka, ("stuck",), ("slowed",)) for _ in range(3)]
        for trouble, seconds in zip(
            ("stuck partitions", "growing lags"), map(list, zip(*hidden, strict=True)), strict=True
        ):
            row(f"Without `__consumer_offsets`, all 5 {trouble} named: worst", "s", max(seconds))


def cost() -> None:
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    topics = min(WIDE_PARTITIONS, descriptors - SPARE_DESCRIPTORS) // PARTITIONS_EACH
    # The offsets stay in one segment, out of compaction's reach. Nothing needs to survive a crash.
    settings = {
        "offsets.topic.segment.bytes": str(1 << 30),
        "log.index.size.max.bytes": str(1 << 20),
        "log.flush.interval.ms": str(1 << 30),
    }
    with Kafka(settings) as kafka:
        kafka.load("crowd", topics, PARTITIONS_EACH, OFFSETS_MIB << 20)
        largest = max(log.stat().st_size for log in kafka.folder.glob("data/__consumer_offsets-*/*.log"))
        relay = kafka.load_command("meter", kafka.relay)
        relay[1] = kafka.relayed

        def start(environment: dict[str, str], span: float) -> list[float]:
            with Terminal([LAGTOP, "-b", kafka.relay], environment) as terminal:
                terminal.until(b"group-0")
                terminal.watch(span)
                peak = memory_mib(terminal.pid, "VmHWM")
            cue(meter)
            fetched, lookups = map(float, hear(meter))
            return [fetched / (1 << 20), lookups, peak]

        with talk(relay) as meter:
            cue(meter)
            hear(meter)
            *_, usual_peak = start(without_past(kafka), START_SECONDS / 3)
            fetched, lookups, peak = start(fresh_home(kafka), START_SECONDS)
        work = f"A start, {topics * PARTITIONS_EACH:,} partitions and {largest >> 20} MiB of offsets in one"
        row(f"{work}: fetched from `__consumer_offsets`", "MiB", fetched)
        row(f"{work}: lookups by time", "partitions", lookups)
        row(f"{work}: peak memory", "MiB", peak, "with `[past]` off", usual_peak)


def past() -> None:
    verdicts()
    cost()
