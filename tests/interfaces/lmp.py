"""Runs real LAMMPS on a frame, and reads back what it computed."""

import os
import re
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from support import BIN, PLAIN, Values, run

LAMMPS = Path(find_spec("lammps").origin).parent
PLUGIN = entry_points(group="lammps.plugins")["dpsinter"].load()()
ENVIRONMENT = {key: value for key, value in os.environ.items() if "THREADS" not in key}
ENVIRONMENT["LD_LIBRARY_PATH"] = f"{sys.prefix}/lib"  # For MPICH.
PAIR = f"pair_style deepmd {PLAIN}\npair_coeff * *"

# For each unit style: one Å, one eV, and the factor from energy per volume to pressure.
UNITS = {
    "metal": (1, 1, 1.6021765e6),
    "real": (1, 23.060548, 68568.415),
    "si": (1e-10, 1.6021765e-19, 1),
    "cgs": (1e-8, 1.6021765e-12, 1),
    "electron": (1.8897261, 1 / 27.211386, 2.94210108e13),
    "micro": (1e-4, 1.6021765e-4, 1),
    "nano": (0.1, 160.21765, 1),
}
# Where compute centroid/stress/atom has each component of DeePMD-kit's atomic virial.
CENTROID_ORDER = np.argsort([0, 4, 8, 3, 6, 7, 1, 2, 5])


def lmp(folder, script, *flags, ranks=1, lammps=LAMMPS, plugin=PLUGIN, env=None, **options):
    """The output of the bare executable, which finds the plugin as it does under DP-GEN."""
    (folder / "in.test").write_text(script)
    launcher = [BIN / "mpiexec", "-n", ranks] if ranks > 1 else []
    environment = ENVIRONMENT | {"LAMMPS_PLUGIN_PATH": str(plugin)} | (env or {})
    command = [*launcher, lammps / "lmp", "-in", "in.test", "-nocite", *flags]
    done = run(*command, cwd=folder, env=environment, **options)
    uses_model = re.search(r"pair_style.* (deepmd|dpsinter)\b", script)
    assert done.returncode != 0 or "\ndpsinter 0." in done.stdout or not uses_model
    return done


def setup(folder, frame, units="metal", types=2, bonds=(), before=""):
    """The start of an input. With `bonds`, atoms have a charge of zero and can be bonded."""
    length = UNITS[units][0]
    reach = max(30, np.abs(frame.positions).max(initial=0) + 10)
    cell = length * (np.eye(3) * 2 * reach if frame.cell is None else frame.cell)
    low = -reach * length if frame.cell is None else 0
    lines = ["", f"{len(frame.types)} atoms", f"{types} atom types"]
    lines += [f"{len(bonds)} bonds", "1 bond types"] if bonds else []
    lines += [f"{low} {low + cell[k, k]} {x}lo {x}hi" for k, x in enumerate("xyz")]
    if np.any(np.tril(cell, -1)):
        lines.append(f"{cell[1, 0]} {cell[2, 0]} {cell[2, 1]} xy xz yz")
    lines += ["", "Atoms", ""]
    for index, (type, (x, y, z)) in enumerate(
        zip(frame.types, length * frame.positions, strict=True)
    ):
        lines.append(f"{index + 1} {f'1 {type + 1} 0' if bonds else type + 1} {x} {y} {z}")
    if bonds:
        lines += ["", "Bonds", ""] + [f"{n + 1} 1 {i} {j}" for n, (i, j) in enumerate(bonds)]
    (folder / "frame.lmp").write_text("\n".join(lines) + "\n")
    return f"""
        units {units}
        boundary {"f f f" if frame.cell is None else "p p p"}
        atom_style {"full" if bonds else "atomic"}
        {before}
        read_data frame.lmp
        mass * 60
        neighbor {2 * length} bin
    """


RECORD = """
    compute energy all pe/atom
    compute stress all centroid/stress/atom NULL pair
    compute pressure all pressure NULL pair
    dump values all custom 1 values.dump id x y z fx fy fz c_energy c_stress[*]
    dump_modify values sort id format float %.17g append no
    thermo_style custom step pe vol c_pressure[*]
    thermo_modify format float %.17g
    thermo 1
"""
REPORT = """
    print "$(pe:%.17g) $(vol:%.17g) $(c_pressure[1]:%.17g) $(c_pressure[2]:%.17g) &
      $(c_pressure[3]:%.17g) $(c_pressure[4]:%.17g) $(c_pressure[5]:%.17g) &
      $(c_pressure[6]:%.17g)" file totals.txt
"""


def last_atoms(folder):
    """Positions, forces, energy and stress of each atom at the last step."""
    last = (folder / "values.dump").read_text().rsplit("ITEM: ATOMS", 1)[1]
    return np.loadtxt(last.splitlines()[1:], ndmin=2)[:, 1:]


def values(folder, units="metal"):
    """What RECORD and REPORT left, in eV and Å."""
    length, energy, pressure = UNITS[units]
    atoms, totals = last_atoms(folder), np.loadtxt(folder / "totals.txt")
    virial = totals[2:][[0, 3, 4, 3, 1, 5, 4, 5, 2]] * totals[1] / pressure / energy
    return Values(
        totals[0] / energy,
        atoms[:, 3:6] * length / energy,
        virial.reshape(3, 3),
        atoms[:, 6] / energy,
        -atoms[:, 7:][:, CENTROID_ORDER].reshape(-1, 3, 3) / pressure / energy,
    )


def compute(folder, frame, pair=PAIR, *, steps=0, ranks=1, lammps=LAMMPS, plugin=PLUGIN, **system):
    """The values at the last step. The screen output is left in `screen.txt`."""
    script = f"{setup(folder, frame, **system)}\n{pair}\n{RECORD}\nrun {steps}\n{REPORT}"
    done = lmp(folder, script, ranks=ranks, lammps=lammps, plugin=plugin)
    (folder / "screen.txt").write_text(done.stdout)
    return values(folder, system.get("units", "metal"))


def screen(folder):
    return (folder / "screen.txt").read_text()
