"""Relaxes the atoms and the cell of a strained copper crystal. Run it with `python relax.py`."""

from pathlib import Path

from ase.build import bulk
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

from dpsinter.calculator import DP

atoms = bulk("Cu", a=3.5, cubic=True).repeat(2)
atoms.set_cell(atoms.cell @ [[1, 0, 0], [0.03, 1.02, 0], [0, 0, 1.04]], scale_atoms=True)
atoms.rattle(0.03)
atoms.calc = DP(model=Path(__file__).parent / "../copper/model.pb")

BFGS(FrechetCellFilter(atoms)).run(fmax=1e-3, steps=200)

print(f"energy: {atoms.get_potential_energy() / len(atoms):.4f} eV per atom")
print(f"lattice constant: {(4 * atoms.get_volume() / len(atoms)) ** (1 / 3):.3f} Angstrom")
