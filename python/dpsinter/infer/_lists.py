"""Outputs that are lists of numbers, which do not rotate with the atoms."""

from numpy.typing import ArrayLike

from dpsinter._frames import Floats
from dpsinter.infer.deep_eval import DeepEval, _refuse


class DeepList(DeepEval):
    def eval(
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
        """The values, (nframes, size), and with `atomic` the atoms', (nframes, natoms, size).

        The arguments are those of `DeepPot.eval`.
        """
        _refuse(absent)
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        return self._values(frames)[: 2 if atomic else 1]
