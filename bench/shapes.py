"""Measure several labels a text, a precision to hold, and new subjects, with `labeltide classify` on the evaluation streams.

python -m bench.shapes [--binary B] [--streams FOLDER] [speed] [precision] [subjects] [quiet]
"""

import argparse
import json
import random
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import fasttext

Row = dict[str, Any]
STATIC = ["--encoder", "intfloat/e5-small-v2", "--teacher-share", "0"]


@dataclass
class Run:
    results: list[Row]
    subjects: list[list[int]]  # the rows of each that was reported
    cpu: float


@dataclass
class Bench:
    binary: str
    streams: Path
    scratch: Path

    def read(self, name: str, most: int | None = None) -> list[Row]:
        lines = subprocess.check_output(["zstd", "-dc", self.streams / f"{name}.jsonl.zst"]).splitlines()
        return [json.loads(line) for line in lines[:most]]

    def shuffled(self, name: str, most: int, seed: int) -> list[Row]:
        rows = [row for row in self.read(name, most) if row["label"] != "oos"]
        random.Random(seed).shuffle(rows)
        return rows

    def write(self, name: str, lines: list[str]) -> str:
        path = self.scratch / name
        path.write_text("".join(line + "\n" for line in lines))
        return str(path)

    def classify(self, labelled: list[Row], rows: list[Row], *flags: str) -> Run:
        known = self.write("labelled.jsonl", [json.dumps({"text": r["text"], "label": r["label"]}) for r in labelled])
        texts = self.write("texts.jsonl", [json.dumps({"id": i, "text": r["text"]}) for i, r in enumerate(rows)])
        shape = ["--multi-label"] if isinstance(labelled[0]["label"], list) else []
        output = self.scratch / "results.jsonl"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with output.open("w") as out:
            command = [self.binary, "classify", "--labelled", known, *shape, *flags, texts]
            done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        groups = re.findall(r"event=subject .*ids=([\d,]+)", done.stderr)
        return Run(
            [json.loads(line) for line in output.read_text().splitlines()],
            [[int(row) for row in group.split(",")] for group in groups],
            after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
        )


def micro_f1(rows: list[Row], given: list[list[str]]) -> float:
    right = sum(len({*row["label"]} & {*labels}) for row, labels in zip(rows, given, strict=True))
    return 200 * right / (sum(len(row["label"]) for row in rows) + sum(map(len, given)))


def speed(bench: Bench) -> None:
    """Neither side's training is timed. fastText runs its own loop over tokenized lines, and writes nothing."""
    laps = 20
    everything = bench.read("go_emotions")
    labelled, rows = everything[:3000], everything[3000:]

    def words(row: Row) -> str:
        return " ".join(re.findall(r"[\w']+|[!?]", row["text"].lower()))

    def lines(some: list[Row]) -> list[str]:
        return ["".join(f"__label__{label} " for label in row["label"]) + words(row) for row in some]

    def our_seconds() -> float:
        whole = bench.classify(labelled, rows * laps, "--frozen")
        return whole.cpu - bench.classify(labelled, rows[:1], "--frozen").cpu

    accuracy = micro_f1(rows, [result["labels"] for result in bench.classify(labelled, rows).results])
    ours = laps * len(rows) / median(our_seconds() for _ in range(3))
    print(f"labeltide: {ours:,.0f} texts per CPU second, micro-F1 {accuracy:.1f}")

    training, test = bench.write("train.txt", lines(labelled)), bench.write("test.txt", lines(rows * laps))
    for dimension in (100, 10):
        model = fasttext.train_supervised(
            training, loss="ova", wordNgrams=2, dim=dimension, epoch=25, lr=0.5, thread=1, verbose=0
        )
        seconds = []
        for _ in range(3):
            began = time.process_time()
            model.test(test, k=-1, threshold=0.2)
            seconds.append(time.process_time() - began)
        pairs = [model.test(bench.write("once.txt", lines(rows)), k=-1, threshold=t / 20)[1:] for t in range(1, 11)]
        best = max(200 * p * r / (p + r) for p, r in pairs)
        theirs = laps * len(rows) / median(seconds)
        print(f"fastText, dimension {dimension}: {theirs:,.0f} ({ours / theirs:.2f} times), at best {best:.1f}")


def precision(bench: Bench) -> None:
    """500 rows at random are the true labels, and the next are scored. Each figure is over five such draws."""
    names = "yelp imdb sst2 sentiment140 amazon_cameras tweet_topic tweet_emotion clinc tweets_spanish go_emotions"
    for name in names.split():
        cells = []
        for target in (0.9, 0.95):
            draws = []
            for seed in range(10, 15):
                rows = bench.shuffled(name, 5500, seed)
                run = bench.classify(rows[:500], rows[500:], "--min-precision", str(target))
                marks = [
                    label in row["label"] if "labels" in result else label == row["label"]
                    for row, result in zip(rows[500:], run.results, strict=True)
                    if result["label"] is not None
                    for label in result.get("labels", [result["label"]])
                ]
                draws.append((sum(marks), len(marks), len(run.results)))
            right, given, scored = map(sum, zip(*draws, strict=True))
            each = [100 * r / g for r, g, _ in draws if g]
            spread = f"{min(each):.1f} to {max(each):.1f}" if each else "none"
            cells.append(f"{100 * right / max(1, given):.1f} ({spread}) | {100 * given / scored:.0f}%")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def subjects(bench: Bench) -> None:
    """An intent that was never taught begins after 3,000 texts, as one in twenty of the next 1,000."""
    everything = bench.read("clinc")
    intents = random.Random(1).sample(sorted({row["label"] for row in everything} - {"oos"}), 20)
    for flags in (STATIC, []):
        found = others = 0
        for seed, intent in enumerate(intents):
            own = [row for row in everything if row["label"] == intent]
            rest = [row for row in everything if row["label"] != intent]
            rows = rest[1500:5500]
            for place, row in zip(random.Random(seed).sample(range(3000, 4000), 50), own, strict=False):
                rows[place] = row
            labelled = [row for row in rest[:1500] if row["label"] != "oos"]
            groups = bench.classify(labelled, rows, "--allow-none", *flags).subjects
            pure = sum(sum(rows[i]["label"] == intent for i in group) >= 0.7 * len(group) for group in groups)
            found += pure > 0
            others += len(groups) - pure
        print(f"{'static vectors' if flags else 'words alone'}: {found} of 20 found, {others} other events", flush=True)


def quiet(bench: Bench) -> None:
    """A shuffled stream has no new subject."""
    names = "yelp imdb sst2 sentiment140 amazon_cameras climate clinc go_emotions tweet_topic tweet_emotion"
    records = events = 0
    for name in names.split():
        rows = bench.shuffled(name, 16_500, 10)
        run = bench.classify(rows[:1500], rows[1500:], "--allow-none", *STATIC)
        records += len(run.results)
        events += len(run.subjects)
        print(f"{name}: {len(run.subjects)}", flush=True)
    print(f"{events} events in {records:,} records")


def main() -> None:
    measures: dict[str, Callable[[Bench], None]] = {f.__name__: f for f in (speed, precision, subjects, quiet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="bin/labeltide")
    parser.add_argument("--streams", type=Path, default=Path("../shared/streams"))
    parser.add_argument("names", nargs="*", default=list(measures))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            measures[name](Bench(options.binary, options.streams, Path(scratch)))


if __name__ == "__main__":
    main()
