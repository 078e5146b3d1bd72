"""What every part of the benchmark times and reports with."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from prepare import DPSINTER, Case, run

CPUS = sorted(os.sched_getaffinity(0))
# A shared host changes speed, so rivals take this many turns, and each is given its best.
TURNS = 5
PEER = Path(__file__).with_name("peer.py")


def on_cores(count: int) -> list[str]:
    return ["taskset", "-c", ",".join(str(cpu) for cpu in CPUS[:count])]


def peer_environment(onednn: bool) -> dict[str, str]:
    """One thread, and an allocator that keeps freed memory, which TensorFlow gains much from."""
    threads = (
        "OMP_NUM_THREADS",
        "DP_INTRA_OP_PARALLELISM_THREADS",
        "DP_INTER_OP_PARALLELISM_THREADS",
    )
    return {
        **os.environ,
        **dict.fromkeys(threads, "1"),
        "TF_ENABLE_ONEDNN_OPTS": str(int(onednn)),
        "MALLOC_ARENA_MAX": "1",
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**40),
    }


def time_ours(
    model: Path, system: Path, *flags: object, threads: int = 1, program: Path = DPSINTER
) -> dict[str, Any]:
    command = [program, "bench", "-m", model, "-s", system, "--threads", threads, "--json", *flags]
    return json.loads(run(*on_cores(threads), *command))


def time_theirs(case: Case, precision: str, onednn: bool) -> float:
    """It leaves the forces in the case's folder."""
    inputs = case.theirs(precision), case.frame(case.copies)[1], 2, case.folder / "peer-forces.npy"
    output = run(*on_cores(1), sys.executable, PEER, *inputs, env=peer_environment(onednn))
    return json.loads(output)["microseconds_per_atom"]


def report(measure: str, figure: str, detail: str) -> None:
    print(f"{measure:<52}{figure:>10}   {detail}", flush=True)
