"""Polarisabilities."""

from numpy.typing import ArrayLike

from dpsinter._frames import Floats
from dpsinter.infer.deep_tensor import DeepTensor

__all__ = ["DeepGlobalPolar", "DeepPolar"]


class DeepPolar(DeepTensor):
    """A model that gives a symmetric 3 × 3 matrix, as nine values, for each selected atom."""

    _kind = "polar"


class DeepGlobalPolar(DeepPolar):
    """The same, but `eval` gives the sum over the atoms by default."""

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
    ) -> Floats:
        return super().eval(coords, cells, atom_types, atomic, fparam, aparam, mixed_type, **absent)
