"""Prints the best time of a NEP model on the aluminium of a LAMMPS dump, in µs per atom."""

import sys
import timeit

from ase.io import read
from nep_adapters import NEPCalculator

atoms = read(sys.argv[2], format="lammps-dump-text", specorder=["Al"])
calculator = NEPCalculator(sys.argv[1], backend="cpu")
seconds = min(timeit.repeat(lambda: calculator.predict_structures([atoms]), number=1, repeat=8))
print(1e6 * seconds / len(atoms))
