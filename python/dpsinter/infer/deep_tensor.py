"""Outputs that rotate with the atoms: dipoles and polarisabilities."""

import numpy as np
from numpy.typing import ArrayLike

from dpsinter._frames import Floats
from dpsinter.infer.deep_eval import DeepEval, _refuse

__all__ = ["DeepTensor"]


class DeepTensor(DeepEval):
    """Values are in the units of the model's labels. The arguments are those of `DeepPot.eval`."""

    def eval(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        atomic: bool = True,
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
        **absent: None,
    ) -> Floats:
        """The tensors, (nframes, natoms, size), or without `atomic` their sums, (nframes, size).

        An atom whose type is not selected has zeros.
        """
        _refuse(absent)
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        return self._values(frames)[bool(atomic)]

    def eval_full(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        atomic: bool = False,
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
        **absent: None,
    ) -> tuple[Floats, ...]:
        """The summed tensors, and the force and virial of each component as if it were an energy.

        Returns:
            Tensors (nframes, size), forces (nframes, size, natoms, 3) and virials (nframes, size,
            9). With `atomic`, also atomic tensors (nframes, natoms, size) and atomic virials
            (nframes, size, natoms, 9).
        """
        _refuse(absent)
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        (count, atoms), width = frames.types.shape, self._native.width
        values, atomic_values = self._values(frames)
        forces = np.empty((count, width, atoms, 3))
        virials = np.empty((count, width, 9))
        atomic_virials = np.empty((count, width, atoms if atomic else 0, 9))
        for place in np.ndindex(count, width):
            found = self._compute(frames, place[0], atomic_virial=bool(atomic), component=place[1])
            forces[place].reshape(-1)[:], virials[place] = found[1:3]
            atomic_virials[place].reshape(-1)[:] = found[4]
        return (values, forces, virials, atomic_values, atomic_virials)[: 5 if atomic else 3]
