"""Long runs of water in LAMMPS: whether a model lasts, and whether its structure is right."""

import sys
from pathlib import Path

import numpy as np
from dynamics import lammps, lammps_input
from prepare import Case
from timing import report

BLOCK_STEPS = 10_000  # 5 ps
SETTLING_BLOCKS = 2
RUNS = 5


def distributions(case: Case, model: Path, blocks: int, seed: int) -> np.ndarray:
    """[block][bin][pair], at 330 K."""
    output = case.folder / f"{model.stem}-{seed}.rdf"
    commands = f"""
        fix 2 all temp/csvr 330 330 0.1 {seed}
        compute g all rdf 60 1 1 1 2 2 2
        fix 3 all ave/time 20 {BLOCK_STEPS // 20} {BLOCK_STEPS} c_g[*] file {output} mode vector
        run {BLOCK_STEPS * blocks}
    """
    lammps(lammps_input(case, model, (1, 1, 1), commands))
    rows = [line.split() for line in output.read_text().splitlines() if line[0] != "#"]
    return np.array([row[2::2] for row in rows if len(row) > 2], float).reshape(blocks, 60, 3)


def lasting_runs(case: Case, name: str, model: Path, blocks: int) -> np.ndarray:
    """[run][bin][pair], of the runs in which no two oxygen atoms come within 1.5 Å."""
    runs = [distributions(case, model, blocks, seed) for seed in range(1, RUNS + 1)]
    kept = [run[SETTLING_BLOCKS:].mean(axis=0) for run in runs if not run[:, :15, 0].any()]
    report(f"  {name}: runs that last {5 * blocks} ps", f"{len(kept)}/{RUNS}", "")
    if len(kept) < 2:
        sys.exit(f"the {name} collapsed too often to be compared")
    return np.array(kept)


def compare_distributions(first: np.ndarray, second: np.ndarray) -> None:
    """The noise is that between whole runs, since water's structure wanders over tens of ps."""
    difference = first.mean(axis=0) - second.mean(axis=0)
    variance = sum(one.var(axis=0, ddof=1) / len(one) for one in (first, second))
    found, noise = (np.sqrt(np.mean(one, axis=0)) for one in (difference**2, variance))
    for pair, name in enumerate(("O-O", "O-H", "H-H")):
        report(
            f"  g(r) of {name}, against noise",
            f"{found[pair] / noise[pair]:.2f}x",
            f"RMS difference {found[pair]:.4f}, standard error {noise[pair]:.4f}",
        )


def compare_long_runs(case: Case, original: Path, students: dict[str, Path]) -> None:
    expected = lasting_runs(case, "original", original, 10)
    for name, student in students.items():
        compare_distributions(expected, lasting_runs(case, name, student, 20))
