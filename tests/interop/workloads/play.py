"""Plays all scenes of a set at once, on a new Kafka of one node, and writes a capture."""

import argparse
import os
import subprocess
import sys
import traceback
from pathlib import Path

from catalog import SETS
from pack import pack
from recorder import await_coordinators, record
from run import Run
from scene import Scene


def ask_why(run: Run, lagtop: Path) -> None:
    """With an empty home, so that it has no settings and no history."""
    home = run.folder / "home"
    home.mkdir(exist_ok=True)
    questions = {"why.json": ("why", "json"), "post-mortem.md": ("history", "markdown")}
    for file, (name, form) in questions.items():
        command = [str(lagtop), name, "-b", run.broker, "--format", form]
        with (run.folder / file).open("w") as answer:
            subprocess.run(command, stdout=answer, env={"HOME": str(home)}, timeout=120, check=False)


def play(run: Run, scene_set: str, lagtop: Path | None) -> None:
    try:
        scenes = []
        for name, (script, _) in SETS[scene_set].scripts().items():
            scenes.append(Scene(run, name))
            script(scenes[-1])
        await_coordinators(run, scenes)
        run.get_ready()
        record(run, scenes)
        run.start(scene_set, {scene.name: scene.group for scene in scenes})
        run.sleep_until(SETS[scene_set].seconds)
        if lagtop:
            ask_why(run, lagtop)
    finally:
        run.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("broker", help="HOST:PORT")
    parser.add_argument("seed", type=int)
    parser.add_argument("folder", type=Path, help="gets the journal, and SET-SEED.json.gz")
    parser.add_argument("--set", choices=SETS, default="seed")
    parser.add_argument("--lagtop", type=Path, help="writes why.json and post-mortem.md at the end")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    status = 1
    try:
        play(Run(arguments.broker, arguments.seed, folder), arguments.set, arguments.lagtop)
        pack(folder / "journal", folder / f"{arguments.set}-{arguments.seed}.json.gz")
        status = 0
    except BaseException:
        traceback.print_exc()
    sys.stderr.flush()
    # An ordinary exit would wait for consumers that hang on purpose.
    os._exit(status)


if __name__ == "__main__":
    main()
