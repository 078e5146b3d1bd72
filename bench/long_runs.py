"""Long runs of water in LAMMPS: whether a model lasts, keeps its speed and gives the right g(r)."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from dynamics import lammps, lammps_input, loop_time
from prepare import DPSINTER, Case, run
from timing import CPUS, report

BLOCK_STEPS = 10_000  # 5 ps
SETTLING_BLOCKS = 2
BLOCKS = 20
# Each run has its own seed for the thermostat. The original is slow, so it gets fewer runs. They
# must be as long as the others, because the structure keeps relaxing from their common start.
SEEDS = range(101, 111)
ORIGINAL_SEEDS = range(201, 205)
# Two distributions differ if their RMS difference is over this many standard errors.
MOST_ERRORS = 2


@dataclass
class Run:
    distribution: np.ndarray  # [bin][pair]
    lasted: bool  # No two oxygen atoms came within 1.5 Å, and each ends with two hydrogen atoms.
    output: str


def long_runs(case: Case, model: Path, seeds: range, blocks: int) -> list[Run]:
    """Runs at 330 K, one on each core."""
    start = lammps_input(case, model, (1, 1, 1), "")

    def one_run(seed: int) -> Run:
        script, table = (case.folder / f"{model.stem}-{seed}.{kind}" for kind in ("in", "rdf"))
        commands = f"""
            include {start}
            fix 2 all temp/csvr 330 330 0.1 {seed}
            compute g all rdf 60 1 1 1 2 2 2
            fix 3 all ave/time 20 {BLOCK_STEPS // 20} {BLOCK_STEPS} c_g[*] file {table} mode vector
            group oxygen type 1
            compute bonds oxygen coord/atom cutoff 1.3 2
            compute least oxygen reduce min c_bonds
            compute most oxygen reduce max c_bonds
            thermo_style custom step temp c_least c_most
            run {BLOCK_STEPS * blocks}
            print "bonds: $(c_least) to $(c_most)"
        """
        script.write_text(commands)
        output = lammps(script)
        rows = [line.split() for line in table.read_text().splitlines() if line[0] != "#"]
        found = np.array([row[2::2] for row in rows if len(row) > 2], float).reshape(blocks, 60, 3)
        lasted = not found[:, :15, 0].any() and "bonds: 2 to 2" in output
        return Run(found[SETTLING_BLOCKS:].mean(axis=0), lasted, output)

    with ThreadPoolExecutor(len(CPUS)) as pool:
        return list(pool.map(one_run, seeds))


def lasting(name: str, runs: list[Run], blocks: int) -> np.ndarray:
    """Returns [run][bin][pair]."""
    kept = [one.distribution for one in runs if one.lasted]
    report(f"  {name}: runs that last {5 * blocks} ps", f"{len(kept)}/{len(runs)}", "")
    if len(kept) < 2:
        sys.exit(f"the {name} collapsed too often to be compared")
    return np.array(kept)


def compare_distributions(first: np.ndarray, second: np.ndarray) -> None:
    """The noise is that between whole runs, since water's structure wanders over tens of ps."""
    difference = first.mean(axis=0) - second.mean(axis=0)
    variance = sum(one.var(axis=0, ddof=1) / len(one) for one in (first, second))
    found, noise = (np.sqrt(np.mean(one, axis=0)) for one in (difference**2, variance))
    for pair, name in enumerate(("O-O", "O-H", "H-H")):
        errors = found[pair] / noise[pair]
        verdict = "the same" if errors <= MOST_ERRORS else "DIFFERENT"
        report(
            f"  g(r) of {name}, in standard errors",
            f"{errors:.2f}",
            f"{verdict}; RMS difference {found[pair]:.4f}",
        )


def compare_speed(case: Case, guarded: Path, runs: list[Run]) -> None:
    """The reduced part may collapse, so its runs are short. They too use every core."""
    reduced = guarded.with_name(f"{guarded.stem}-reduced.dps")
    run(DPSINTER, "convert-backend", guarded, reduced, "--part", "reduced")
    alone = np.median([loop_time(one.output) for one in long_runs(case, reduced, SEEDS, 3)])
    own = np.median([loop_time(one.output) for one in runs])
    shares = [float(re.findall(r"(\S+)% of the atom-steps", one.output)[0]) for one in runs]
    report(
        "  time against the reduced part alone",
        f"{own / alone:.2f}x",
        f"{own:.2f} against {alone:.2f} µs per atom; {max(shares):.2g}% on the original at most",
    )


def compare_long_runs(case: Case, original: Path, guarded: Path) -> None:
    runs = long_runs(case, guarded, SEEDS, BLOCKS)
    found = lasting("guarded model", runs, BLOCKS)
    compare_speed(case, guarded, runs)
    plain = case.folder / "trained-water.dps"
    run(DPSINTER, "compress", "-i", original, "-o", plain)
    expected = long_runs(case, plain, ORIGINAL_SEEDS, BLOCKS)
    compare_distributions(lasting("original", expected, BLOCKS), found)
