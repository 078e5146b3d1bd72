"""A model's energies, forces and virials on NumPy arrays."""

import copy
import sys
import weakref
from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from dpsinter._frames import Floats, Frames, as_frames, as_types
from dpsinter._native import Error, Potential
from dpsinter._warn import warn

__all__ = ["DeepPot"]

_Three = tuple[Floats, Floats, Floats]
_Five = tuple[Floats, Floats, Floats, Floats, Floats]


def _refuse(absent: Mapping[str, object]) -> None:
    for name, value in absent.items():
        if name not in ("efield", "spin", "charge_spin"):
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None:
            raise Error(f"{name} is given, but models that take it are not supported")


def _inform(lines: list[str]) -> None:
    for line in lines:
        print(f"dpsinter: {line}", file=sys.stderr)


def _native_frame(frames: Frames, index: int) -> tuple[Any, Any, Any, Any, Any, Any]:
    return (
        np.ascontiguousarray(frames.positions[index]),
        np.ascontiguousarray(frames.types[index]),
        frames.cells[index].tolist(),
        frames.periodic,
        np.ascontiguousarray(frames.fparam[index]),
        np.ascontiguousarray(frames.aparam[index]),
    )


def _report(native: Potential, model_file: str | PathLike[str]) -> None:
    if total := native.take_overflow():
        warn(f"{model_file}: {total}")
    if use := native.take_guard_report():
        _inform([f"{model_file}: {use}"])
    _inform(native.end_run())


class DeepPot:
    """A Deep Potential from any model file that dpsinter reads. Units are eV and Å.

    Args:
        model_file: The model.
        precision: "float32" or "float64". By default the model's own.
        engine: "cpu", "cuda" for an NVIDIA GPU, or "reference" for the plain float64 one.
        threads: By default OMP_NUM_THREADS, or else every CPU that the process may use.
        auto_batch_size, neighbor_list, nlist_backend, load_prefix, default_tf_graph: As for
            DeePMD-kit, but not needed.
        head: Must be None, since multi-head models are not supported.

    Calls release the GIL. Threads that share one instance take turns. A copy or a pickle holds the
    model itself, and does not need its file.
    """

    _max_force_error: float | None = None

    def __init__(
        self,
        model_file: str | PathLike[str],
        *,
        precision: Literal["float32", "float64"] | None = None,
        engine: str = "cpu",
        threads: int | None = None,
        auto_batch_size: object = True,
        neighbor_list: object = None,
        nlist_backend: object = "auto",
        head: None = None,
        load_prefix: object = "load",
        default_tf_graph: object = False,
    ) -> None:
        if head is not None:
            raise Error(f"{model_file}: head is {head!r}, but multi-head models are not supported")
        if not isinstance(model_file, str | PathLike):
            raise Error(
                f"the model is a {type(model_file).__name__}, expected the path of one file"
            )
        self._adopt(Potential(model_file, engine, precision or "", threads or 0), model_file)

    def _adopt(self, native: Potential, model_file: str | PathLike[str]) -> None:
        self.model_file = model_file
        self._native = native
        weakref.finalize(self, _report, native, model_file)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt(self._native, self.model_file)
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

    def __copy__(self) -> "DeepPot":
        """Even a shallow copy has an engine of its own, so that it can serve another thread."""
        return copy.deepcopy(self)

    def __enter__(self) -> "DeepPot":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Reports overflow of `sel` and use of a guard, as the end of the object's life does."""
        _report(self._native, self.model_file)

    def get_type_map(self) -> list[str]:
        """The element of each type. Empty if the model names none."""
        return self._native.type_map

    def get_ntypes(self) -> int:
        return self._native.ntypes

    def get_rcut(self) -> float:
        return self._native.rcut

    def get_dim_fparam(self) -> int:
        return self._native.dim_fparam

    def has_default_fparam(self) -> bool:
        """Whether the model has values of its own, which it uses when no `fparam` is given."""
        return bool(self._native.default_fparam)

    def get_dim_aparam(self) -> int:
        return self._native.dim_aparam

    def has_guard(self) -> bool:
        """Whether the model gives atoms in unfamiliar surroundings to its original."""
        return self._native.guarded

    def get_share_on_original(self) -> float:
        """The share of the atoms in all frames so far that needed a guard's original."""
        atoms, on_original = self._native.guard_use()
        return on_original / max(atoms, 1)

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

    def eval_descriptor(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
        **absent: None,
    ) -> Floats:
        """The descriptors, (nframes, natoms, size). The arguments are those of `eval`."""
        _refuse(absent)
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        output = np.empty((*frames.types.shape, self._native.dim_descriptor))
        for index in range(len(output)):
            output[index].reshape(-1)[:] = self._compute(frames, index, descriptor=True)[5]
        return output

    def eval_guard_weights(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        fparam: ArrayLike | None = None,
        aparam: ArrayLike | None = None,
        mixed_type: bool = False,
    ) -> Floats:
        """The original's share of each atom's energy, (nframes, natoms). It is 0 with no guard."""
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        output = np.empty(frames.types.shape)
        for index in range(len(output)):
            output[index] = self._compute(frames, index)[6]
        return output

    def _frames(
        self,
        coords: ArrayLike,
        cells: ArrayLike | None,
        atom_types: ArrayLike,
        fparam: ArrayLike | None,
        aparam: ArrayLike | None,
        mixed_type: bool = False,
    ) -> Frames:
        dimensions = self.get_dim_fparam(), self.get_dim_aparam()
        if fparam is None:
            fparam = self._native.default_fparam or None
        types = as_types(atom_types, mixed_type)
        return as_frames(coords, cells, types, fparam, aparam, dimensions)

    def _compute(
        self,
        frames: Frames,
        index: int,
        *,
        atomic_virial: bool = False,
        descriptor: bool = False,
        keep_list: bool = False,
    ) -> tuple[Any, ...]:
        """Flat arrays: the five outputs of `eval`, the descriptor and the guard weights."""
        try:
            return self._native.compute(
                *_native_frame(frames, index), atomic_virial, descriptor, keep_list
            )
        except Error as error:
            where = f", frame {index}" if len(frames.types) > 1 else ""
            raise Error(f"{self.model_file}{where}: {error}") from None
