"""Time one peer on a job that the Go benchmark wrote, and print the best of a few runs as JSON.

Reading the job and preparing batches are not timed, which favours the peer.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Job = dict[str, Any]
Runs = Iterable[Callable[[], object]]  # ways to do the job; the fastest counts
REPEATS = 3


def main(*jobs: Callable[[Job], Runs]) -> None:
    name, path = sys.argv[1:]
    job = json.loads(Path(path).read_text())
    walls, cpus = [], []
    for run in {f.__name__: f for f in jobs}[name](job):
        for _ in range(job.get("repeats", REPEATS)):
            wall, cpu = time.perf_counter(), time.process_time()
            run()
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
    print(json.dumps({"Wall": min(walls), "CPU": min(cpus)}))


Texts = list[str]
Run = Callable[[], Texts]


def answer(*peers: Callable[[Job, Texts, Texts, Texts], Run]) -> None:
    """Train the peer that the command line names, and print its labels and the CPU seconds that they took."""
    name, path = sys.argv[1:]
    job = json.loads(Path(path).read_text())
    peer = {f.__name__: f for f in peers}[name]
    known = [row["Text"] for row in job["labelled"]]
    labels = [row["Label"] for row in job["labelled"]]
    with contextlib.redirect_stdout(sys.stderr):
        run = peer(job, known, labels, [row["Text"] for row in job["records"]])
    began = time.process_time()
    said = run()
    print(json.dumps({"CPU": time.process_time() - began, "Said": said}))
