"""A model's energies, forces and virials on NumPy arrays."""

from os import PathLike
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from dpsinter._frames import Floats, Frames
from dpsinter._native import Error
from dpsinter.infer.deep_eval import DeepEval, _inform, _native_frame, _refuse

__all__ = ["DeepPot"]

_Three = tuple[Floats, Floats, Floats]
_Five = tuple[Floats, Floats, Floats, Floats, Floats]


class DeepPot(DeepEval):
    """A Deep Potential. Units are eV and Å, and the arguments are those of `DeepEval`."""

    _kind = "ener"
    _max_force_error: float | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._max_force_error is not None:
            self._start_tuning(self._max_force_error)

    def _start_tuning(
        self,
        max_force_error: float,
        save: str | PathLike[str] = "",
        report: str | PathLike[str] = "",
    ) -> None:
        """A copy tunes itself afresh, and writes no files."""
        self._native.start_tuning(max_force_error, save, report, str(self.model_file))
        self._max_force_error = max_force_error

    def _advance(self, frames: Frames, step: int) -> None:
        """The model may change in this call, which comes before a step of dynamics."""
        try:
            _inform(self._native.advance(*_native_frame(frames, 0), step))
        except Error as error:
            raise Error(f"{self.model_file}: {error}") from None

    @overload
    def eval(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        atomic: Literal[False] = False,
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
        **absent: None,
    ) -> _Three: ...

    @overload
    def eval(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        atomic: Literal[True],
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
        **absent: None,
    ) -> _Five: ...

    @overload
    def eval(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        atomic: bool,
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
        **absent: None,
    ) -> _Three | _Five: ...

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
        """Evaluates frames. In every array, adjacent axes may be flattened into one.

        Args:
            coords: (nframes, natoms, 3).
            cells: (nframes, 3, 3) with the vectors as rows, or None for open space.
            atom_types: (natoms,), or (nframes, natoms) with `mixed_type`. -1 leaves an atom out.
            atomic: Whether to return atomic energies and virials too.
            fparam: (nframes, dim_fparam) or (dim_fparam,). By default the model's own, if any.
            aparam: (nframes, natoms, dim_aparam), (natoms, dim_aparam) or (dim_aparam,).
            absent: DeePMD-kit's `efield`, `spin` and `charge_spin`, which must be None.

        Returns:
            Energies (nframes, 1), forces (nframes, natoms, 3) and virials (nframes, 9). With
            `atomic`, also atomic energies (nframes, natoms, 1) and virials (nframes, natoms, 9).
        """
        _refuse(absent)
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        count, atoms = frames.types.shape
        shapes = [(1,), (atoms, 3), (9,), (atoms, 1), (atoms, 9)][: 5 if atomic else 3]
        outputs = tuple(np.empty((count, *shape)) for shape in shapes)
        for index in range(count):
            results = self._compute(frames, index, atomic_virial=bool(atomic))
            for output, result in zip(outputs, results, strict=False):
                output[index].reshape(-1)[:] = result
        return outputs
