"""What models of every output share, and the choice of a class by the model's file."""

import copy
import sys
import weakref
from collections.abc import Mapping
from os import PathLike
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dpsinter._frames import Floats, Frames, as_frames, as_types
from dpsinter._native import Error, Potential
from dpsinter._warn import warn

__all__ = ["DeepEval"]

_Self = TypeVar("_Self", bound="DeepEval")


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


class DeepEval:
    """A model from any file that dpsinter reads. It becomes the subclass for the model's output.

    Args:
        model_file: The model.
        precision: "float32" or "float64". By default the model's own.
        engine: "cpu", "cuda" for an NVIDIA GPU, or "reference" for the plain float64 one.
        threads: By default OMP_NUM_THREADS, or else every CPU that the process may use.
        auto_batch_size, neighbor_list, nlist_backend, load_prefix, default_tf_graph: As for
            DeePMD-kit, but not needed.
        head: The head to take from a multi-task checkpoint.

    Calls release the GIL. Threads that share one instance take turns. A copy or a pickle holds the
    model itself, and does not need its file.
    """

    _kind: ClassVar[str | None] = None
    _class_of_kind: ClassVar[dict[str, type["DeepEval"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls._kind is not None:
            DeepEval._class_of_kind.setdefault(cls._kind, cls)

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
        head: str | None = None,
        load_prefix: object = "load",
        default_tf_graph: object = False,
    ) -> None:
        if not isinstance(model_file, str | PathLike):
            raise Error(
                f"the model is a {type(model_file).__name__}, expected the path of one file"
            )
        native = Potential(model_file, engine, precision or "", threads or 0, head or "")
        fitting = self._class_of_kind[native.kind]
        if type(self) is DeepEval:
            self.__class__ = fitting
        if native.kind != self._kind:
            raise Error(
                f"{model_file}: the model gives {native.output}, which {type(self).__name__} does "
                f"not; use {fitting.__name__}"
            )
        self._adopt(native, model_file)

    def _adopt(self, native: Potential, model_file: str | PathLike[str]) -> None:
        self.model_file = model_file
        self._native = native
        weakref.finalize(self, _report, native, model_file)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt(self._native, self.model_file)

    def __copy__(self: _Self) -> _Self:
        """Even a shallow copy has an engine of its own, so that it can serve another thread."""
        return copy.deepcopy(self)

    def __enter__(self: _Self) -> _Self:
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

    def get_sel_type(self) -> list[int]:
        """The types whose atoms have an output of their own."""
        return [index for index, excluded in enumerate(self._native.excluded) if not excluded]

    def has_guard(self) -> bool:
        """Whether the model gives atoms in unfamiliar surroundings to its original."""
        return self._native.guarded

    def get_share_on_original(self) -> float:
        """The share of the atoms in all frames so far that needed a guard's original."""
        atoms, on_original = self._native.guard_use()
        return on_original / max(atoms, 1)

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
        """The original's share of each atom's output, (nframes, natoms). It is 0 with no guard."""
        frames = self._frames(coords, cells, atom_types, fparam, aparam, mixed_type)
        output = np.empty(frames.types.shape)
        for index in range(len(output)):
            output[index] = self._compute(frames, index)[6]
        return output

    def _values(self, frames: Frames) -> tuple[Floats, Floats]:
        """The values of the frames and those of their atoms."""
        count, atoms = frames.types.shape
        values = np.empty((count, self._native.width))
        atomic = np.empty((count, atoms, self._native.width))
        for index in range(count):
            values[index], atomic[index].reshape(-1)[:] = self._compute(frames, index)[7:]
        return values, atomic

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
        component: int | None = None,
    ) -> tuple[Any, ...]:
        """Flat arrays: the five outputs of `DeepPot.eval`, the descriptor, the guard weights, and
        the global and atomic values. The first five may be those of one `component` of the values.
        """
        try:
            return self._native.compute(
                *_native_frame(frames, index), atomic_virial, descriptor, keep_list, component
            )
        except Error as error:
            where = f", frame {index}" if len(frames.types) > 1 else ""
            raise Error(f"{self.model_file}{where}: {error}") from None
