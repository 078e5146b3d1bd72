"""Prints the µs per atom of a step of ASE's own MD. Usage: ase_md.py MODEL LAMMPS_DATA"""

import sys
import time

import numpy as np
from ase import units
from ase.io import read
from ase.md.verlet import VelocityVerlet

from dpsinter.calculator import DP

STEPS = 40


def main() -> None:
    atoms = read(sys.argv[2], format="lammps-data")
    assert not isinstance(atoms, list)
    spread = np.sqrt(units.kB * 330 * atoms.get_masses())[:, None]
    atoms.set_momenta(spread * np.random.default_rng(1).normal(size=(len(atoms), 3)))
    atoms.calc = DP(sys.argv[1], threads=1)
    dynamics = VelocityVerlet(atoms, 0.5 * units.fs)
    dynamics.run(1)
    start = time.perf_counter()
    dynamics.run(STEPS)
    print(1e6 * (time.perf_counter() - start) / STEPS / len(atoms))


if __name__ == "__main__":
    main()
