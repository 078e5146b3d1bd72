"""ASE does not tell a calculator what it is doing, so a tuned model sees that from the atoms."""

import numpy as np
from ase import Atoms

# In a step of dynamics, the cosine between the atoms' moves and their velocities is near 1. A
# thermostat or a barostat lowers it a little. For any other move it is near 0.
_LEAST_COSINE = 0.7


class Motion:
    """Tells a step of dynamics from a minimisation, a Monte Carlo trial or a finite difference."""

    def __init__(self) -> None:
        self._positions = self._momenta = np.empty((0, 3))

    def is_dynamics(self, atoms: Atoms) -> bool:
        """Call it for every calculation, since it compares the atoms with those of the last."""
        positions, momenta = self._positions, self._momenta
        self._positions, self._momenta = atoms.get_positions(), atoms.get_momenta()
        if len(atoms) != len(positions) or np.array_equal(momenta, self._momenta):
            return False
        moves, velocities = self._positions - positions, atoms.get_velocities()
        lengths = np.linalg.norm(moves) * np.linalg.norm(velocities)
        return bool(np.vdot(moves, velocities) > _LEAST_COSINE * lengths)
