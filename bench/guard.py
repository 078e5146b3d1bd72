"""What the guard gains and costs, for metals that were searched on their crystal at 300 K."""

import json
import re
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.io import iread, write
from dynamics import lammps
from prepare import DPSINTER, SHARED, Case, run
from timing import TURNS, report, time_ours

CONDITIONS = ("hot", "vacancy", "surface", "melt", "squeezed")
MELTING_TEMPERATURES = {"al": 1800, "mo": 5500}

# The slab starts from its lattice at twice the temperature, and melts with no thermostat.
SLAB_INPUT = """
units metal
read_data {data}
pair_style deepmd {model}
pair_coeff * *
timestep 0.001
velocity all create {temperature} 1
fix 1 all nve
compute moved all msd
fix 2 all print 10 "$(time) $(1000*etotal/atoms:%.9f) $(c_moved[4])" file {table} screen no
run 10000
"""


def forces(case: Case, model: Path, system: Path, *flags: str) -> np.ndarray:
    prefix = case.folder / "condition"
    run(DPSINTER, "test", "-m", model, "-s", system, "-d", prefix, *flags)
    return 1e3 * np.loadtxt(f"{prefix}.f.out")[:, 3:]


def compare_errors(case: Case, guarded: Path, reduced: Path) -> None:
    files = [SHARED / f"conditions/{case.name}/{name}.xyz" for name in CONDITIONS]
    command = [DPSINTER, "verify", case.model, guarded, "--json", "--temperature", 300]
    # Only the shares are taken from it, so its budget is loose.
    checked = json.loads(run(*command, "--max-force-error", 0.01, "--data", *files))["by_system"]
    for system, entry in zip(files, checked, strict=True):
        expected = forces(case, case.model, system, "--precision", "float64")
        errors = [forces(case, model, system) - expected for model in (guarded, reduced)]
        with_guard, without = (np.sqrt(np.mean(one**2)) for one in errors)
        report(
            f"  force error on {system.stem}",
            f"{with_guard:.2f}",
            f"meV/Å, and {np.abs(errors[0]).max():.1f} at most; {without:.1f} with no guard; "
            f"{entry['share_on_original']:.0%} on the original",
        )


def compare_times(name: str, system: Path, *models: Path) -> None:
    flags = ["--replicate", 2, 2, 2, "--seconds", 0.5]
    turns = [
        [time_ours(model, system, *flags)["microseconds_per_atom"] for model in models]
        for _ in range(2 * TURNS)
    ]
    own, other = np.min(turns, axis=0)
    report(f"  time {name}", f"{own / other:.2f}x", f"{own:.2f} against {other:.2f} µs per atom")


def slab_of(case: Case, copies: tuple[int, int, int]) -> Atoms:
    """The metal's crystal, with 20 Å of vacuum."""
    slab = next(iread(SHARED / f"conditions/{case.name}/start.xyz")).repeat(copies)
    slab.center(vacuum=10, axis=2)
    return slab


def compare_drifts(case: Case, *models: Path) -> None:
    slab = slab_of(case, (1, 1, 2))
    data, script, table = (case.folder / f"slab.{kind}" for kind in ("lmp", "in", "txt"))
    write(data, slab, format="lammps-data", masses=True)
    for model in models:
        temperature = 2 * MELTING_TEMPERATURES[case.name]
        script.write_text(
            SLAB_INPUT.format(data=data, model=model, temperature=temperature, table=table)
        )
        share = re.findall(r"(\S+%) of the atom-steps", lammps(script))
        time, energy, moved = np.loadtxt(table).T
        report(
            f"  drift of a melting slab, {'guarded' if share else 'original'}",
            f"{np.polyfit(time, energy, 1)[0]:.1e}",
            f"meV per atom per ps; atoms moved {np.sqrt(moved[-1]):.1f} Å"
            + (f"; {share[0]} on the original" if share else ""),
        )


def compare_guard(case: Case) -> None:
    folder = SHARED / "conditions" / case.name
    if not folder.exists():
        return
    guarded, reduced = (case.folder / f"crystal-{kind}.dps" for kind in ("guarded", "reduced"))
    flags = ["--structure", folder / "start.xyz", "--temperature", 300, "--max-force-error", 0.001]
    found = json.loads(run(DPSINTER, "compress", "-i", case.model, "-o", guarded, "--json", *flags))
    run(DPSINTER, "convert-backend", guarded, reduced, "--part", "reduced")
    report(f"{case.name}, searched on its crystal", "", found["summary"])
    compare_errors(case, guarded, reduced)
    compare_times("in the crystal, against no guard", folder / "start.xyz", guarded, reduced)
    plain = case.ours("float32")
    novel = folder / ("surface.xyz" if case.name == "al" else "melt.xyz")
    compare_times("on the original, against plain compress", novel, guarded, plain)
    compare_drifts(case, guarded, plain)
