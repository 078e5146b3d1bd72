"""Distils aluminium from the teacher that is given, and judges the student. dpa4c.py starts it."""

import json
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from ase import Atoms, units
from ase.build import bulk
from ase.calculators.calculator import BaseCalculator
from ase.io import iread, write
from deepmd.calculator import DP as TheirCalculator
from dynamics import lammps, loop_time
from prepare import run
from timing import report

import dpsinter
from dpsinter.calculator import DP

TEMPERATURES = {"crystal": 300, "melt": 1500}
COMMAND = Path(dpsinter.__file__).parent.parent / "dpsinter.scripts/dpsinter"
SCRIPT = """
units metal
lattice fcc 4.04
region box block 0 3 0 3 0 3
create_box 1 box
create_atoms 1 box
mass 1 26.98
pair_style deepmd student.dps
pair_coeff * * Al
velocity all create {twice} 1
timestep 0.002
fix 1 all npt temp {kelvin} {kelvin} 0.1 iso 0 0 1
run 10000
compute moved all msd com yes
thermo_style custom step temp vol c_moved[4]
dump 1 all custom 10000 {phase}.dump id element x y z
dump_modify 1 element Al
run 100000
print "moved $(c_moved[4]) at $(temp)"
"""


def fresh_frames(phase: str, teacher: BaseCalculator) -> tuple[list[Atoms], float]:
    """Returns labelled frames of 200 ps in LAMMPS, and the student's µs per atom and step."""
    kelvin = TEMPERATURES[phase]
    script = Path(f"in.{phase}")
    script.write_text(SCRIPT.format(kelvin=kelvin, twice=2 * kelvin, phase=phase))
    output = lammps(script)
    moved, reached = map(float, re.findall(r"^moved (\S+) at (\S+)", output, re.M)[0])
    share = re.findall(r"(\S+)% of the atom-steps", output)[-1]
    detail = f"K at the end; mean square displacement {moved:.2f} Å²; {share}% novel"
    report(f"  {phase} after 200 ps", f"{reached:.0f}", detail)
    frames = list(iread(f"{phase}.dump", "1:"))
    for atoms in frames:
        atoms.info["forces"] = teacher.get_forces(atoms)
    return frames, loop_time(output)


def force_share(model: str, frames: list[Atoms]) -> float:
    student = DP(model)
    expected = np.array([atoms.info["forces"] for atoms in frames])
    found = np.array([student.get_forces(atoms) for atoms in frames])
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def crystal_constants(calculator: BaseCalculator) -> str:
    def stress(length: float, strain: np.ndarray) -> np.ndarray:
        atoms = bulk("Al", a=length, cubic=True)
        atoms.set_cell(atoms.cell @ (np.eye(3) + strain), scale_atoms=True)
        return np.array(calculator.get_stress(atoms)) / units.GPa

    lengths = np.linspace(3.98, 4.10, 5)
    pressures = [stress(length, np.zeros((3, 3)))[0] for length in lengths]
    length = float(np.polyfit(pressures, lengths, 2)[-1])
    # One strain along x and one shear in the yz plane give all three constants of a cubic crystal.
    strain = 0.005 * np.array([[1, 0, 0], [0, 0, 0.5], [0, 0.5, 0]])
    c11, c12, _, c44 = ((stress(length, strain) - stress(length, -strain)) / 0.01)[:4]
    return f"a {length:.4f} Å; C11 {c11:.1f}, C12 {c12:.1f}, C44 {c44:.1f} GPa"


def teacher_time(teacher: BaseCalculator, frames: list[Atoms]) -> float:
    """In µs per atom."""
    times = []
    for atoms in frames:
        start = time.process_time()
        teacher.get_forces(atoms)
        times.append(1e6 * (time.process_time() - start) / len(atoms))
    return statistics.median(times)


def main() -> None:
    model = sys.argv[1]
    write("POSCAR", bulk("Al", a=4.04, cubic=True))
    flags = ["--structure", "POSCAR", "--temperature", *TEMPERATURES.values(), "--json"]
    found = json.loads(
        run(COMMAND, "distil", "--teacher", model, *flags, "--report", "report.html")
    )
    detail = f"in {found['seconds']:.0f} s; stopped at {found['stopped_at']}; {found['student']}"
    report("a student of DPA-4, labelled frames", str(found["teacher_calls"]), detail)
    dpsinter.distil(
        model,
        output="random.dps",
        structure="POSCAR",
        temperature=list(TEMPERATURES.values()),
        max_force_error=1e-6,
        max_labels=found["teacher_calls"],
        by_novelty=False,
    )
    teacher = TheirCalculator(model=model)
    for phase in TEMPERATURES:
        frames, own = fresh_frames(phase, teacher)
        shares = [force_share(name, frames) for name in ("student.dps", "random.dps")]
        detail = f"of the RMS force; {shares[1]:.1%} with frames chosen at random"
        report("    force error", f"{shares[0]:.1%}", detail)
        peer = teacher_time(teacher, frames[:3])
        report("    against its teacher", f"{peer / own:.0f}x", f"{own:.2f} against {peer:.0f} µs")
    for name, calculator in (("teacher", teacher), ("student", DP("student.dps"))):
        report(f"  the crystal of the {name}", "", crystal_constants(calculator))


if __name__ == "__main__":
    main()
