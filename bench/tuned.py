"""A slab that melts and cools again in LAMMPS, with `max_force_error` and without."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ase.io import iread, read, write
from dynamics import lammps, loop_time
from guard import forces, slab_of
from prepare import DPSINTER, SHARED, Case, run
from timing import on_cores, report

HOT = {"al": 2300, "mo": 6000}
STEPS = 10_000  # In each of the input's four runs.
# A model that stays as it is takes the same time for every step, so a shorter run measures it.
STEADY_STEPS = 100
KEYWORD = "max_force_error 0.001"

# This is the input's last quarter by itself.
COOLING = """
units metal
read_data {data}
neighbor 1.0 bin
pair_style deepmd {model}
pair_coeff * *
timestep 0.002
velocity all create {hot} 1
fix 1 all nve
fix 2 all temp/csvr {hot} 300 0.1 4
run {steps}
"""


@dataclass
class Melt:
    case: Case

    def __post_init__(self) -> None:
        slab = slab_of(self.case, (2, 2, 4))
        self.element, self.atoms = slab.symbols[0], len(slab)
        write(self.case.folder / "melt.lmp", slab, format="lammps-data", masses=True)

    def run(self, style: str, steps: int, ours: bool = True, onednn: bool = False) -> str:
        folder = self.case.folder
        values = {"data": folder / "melt.lmp", "style": style, "hot": HOT[self.case.name]}
        lines = [f'variable {key} index "{value}"' for key, value in values.items()]
        lines += [f"variable steps index {steps}", f'shell cd "{folder}"']
        script = folder / "in.tuned"
        script.write_text("\n".join([*lines, f'include "{SHARED}/conditions/in.melt"\n']))
        return lammps(script, *on_cores(1), ours=ours, onednn=onednn)

    def frames(self) -> Path:
        """Those of the last run, with its forces."""
        frames = read(self.case.folder / "melt.dump", ":", format="lammps-dump-text")
        for atoms in frames:
            atoms.arrays["forces"], atoms.calc = atoms.get_forces(), None
            atoms.symbols[:] = self.element
        write(self.case.folder / "melt.xyz", frames, columns=["symbols", "positions", "forces"])
        return self.case.folder / "melt.xyz"


def seconds_of(output: str) -> np.ndarray:
    return np.array(re.findall(r"Loop time of (\S+)", output), float)


def compare_errors(melt: Melt, frames: Path, output: str) -> None:
    expected = forces(melt.case, melt.case.model, frames, "--precision", "float64")
    found = 1e3 * np.concatenate([atoms.get_forces() for atoms in read(frames, ":")])
    by_frame = np.sqrt(np.mean((found - expected).reshape(-1, 3 * melt.atoms) ** 2, axis=1))
    by_run = np.array(re.findall(r"force error (\S+) eV/Angstrom RMS", output), float)
    logged = 1e3 * np.sqrt(np.mean(by_run**2))
    report(
        "  force error of the dumped frames",
        f"{np.sqrt(np.mean(by_frame**2)):.2f}",
        f"meV/Å, and {by_frame.max():.2f} in the worst; the log gives {logged:.2f}",
    )


def time_cooling(case: Case, frames: Path) -> float:
    """The time of the model that `compress` finds on a run's frames, from where that run cools."""
    model, data, script = (case.folder / f"cooling.{kind}" for kind in ("dps", "lmp", "in"))
    flags = ["--data", frames, "--max-force-error", 0.001]
    run(DPSINTER, "compress", "-i", case.model, "-o", model, *flags)
    dumped = list(iread(frames))
    write(data, dumped[3 * (len(dumped) - 1) // 4], format="lammps-data", masses=True)
    script.write_text(COOLING.format(data=data, model=model, hot=HOT[case.name], steps=STEPS))
    return loop_time(lammps(script, *on_cores(1)))


def compare_tuned(case: Case) -> None:
    if case.name not in HOT:
        return
    melt = Melt(case)

    def report_ratio(measure: str, own: float, other: float) -> None:
        report(f"  {measure}", f"{other / own:.2f}x", f"{own:.2f} against {other:.2f} µs per atom")

    plain = loop_time(melt.run(f"{case.model} precision float32", STEADY_STEPS))
    theirs = str(case.theirs("float32"))
    peer = min(loop_time(melt.run(theirs, 10, ours=False, onednn=on)) for on in (False, True))
    output = melt.run(f"{case.model} {KEYWORD}", STEPS)
    (case.folder / "melt.log").write_text(output)
    frames = melt.frames()
    quarters = 1e6 * seconds_of(output) / (STEPS * melt.atoms)
    report(f"{case.name}, a tuned melt", "", f"{output.count('switched to')} switches")
    report_ratio("against DeePMD-kit's plugin", quarters.mean(), peer)
    report_ratio("against float32 with no budget", quarters.mean(), plain)
    compare_errors(melt, frames, output)

    report_ratio("its last quarter against compress", quarters[-1], time_cooling(case, frames))
    short = [melt.run(f"{case.model} {keyword}", 50) for keyword in (KEYWORD, "")]
    own, other = (1e6 * seconds_of(one).sum() / (200 * melt.atoms) for one in short)
    report_ratio("200 steps against no keyword", own, other)
