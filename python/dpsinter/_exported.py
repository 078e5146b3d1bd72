"""An exported graph in the place of `_native.Potential`: it fills and pads the inputs."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from threading import RLock
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from dpsinter._frames import Floats
from dpsinter._native import Error, fill_slots
from dpsinter._sessions import open_session
from dpsinter._warn import warn

_VERSION = 1


# A fork waits for the graphs that are running, whose locks the child could never get.
_locks: "WeakSet[RLock]" = WeakSet()
_changing_locks = RLock()
_held_for_fork: "list[RLock]" = []


def _before_fork() -> None:
    _changing_locks.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _changing_locks.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


@dataclass
class _Overflow:
    """A tally of the atoms that had more neighbours than `sel`."""

    needed_sel: list[int]
    frames: int = 0
    overflowed_frames: int = 0
    atoms: int = 0
    overflowed_atoms: int = 0

    def add(self, atoms: int, overflowed: int, needed_sel: list[int]) -> None:
        self.needed_sel = list(map(max, self.needed_sel, needed_sel))
        self.frames += 1
        self.overflowed_frames += overflowed > 0
        self.atoms += atoms
        self.overflowed_atoms += overflowed


class ExportedPotential:
    # An exported graph has no guard, and does not tune itself.
    guarded = False

    def __init__(self, data: bytes, providers: Sequence[object] | None) -> None:
        self._source = data, providers
        session = open_session(data, providers)
        if session.description is None:
            raise Error("dpsinter did not export it, or its description was removed")
        try:
            self._read(json.loads(session.description))
        except Error:
            raise
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise Error(f"its description is corrupt: {error!r}") from None
        atoms, slots = self._max_atoms, sum(self._sel)
        shapes = [[atoms, slots, 3], [atoms, slots], [atoms]]
        shapes += [[self.dim_fparam]] * (self.dim_fparam > 0)
        shapes += [[atoms, self.dim_aparam]] * (self.dim_aparam > 0)
        if session.shapes != shapes:
            raise Error(f"its inputs have the shapes {session.shapes}, but it describes {shapes}")
        self._session = session
        self._lock = RLock()
        with _changing_locks:
            _locks.add(self._lock)
        self._overflow = _Overflow(self._sel)
        self._warned = False

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy or a pickle holds the graph itself, since its file can change."""
        return ExportedPotential, self._source

    def guard_use(self) -> tuple[int, int]:
        return 0, 0

    def take_guard_report(self) -> str:
        return ""

    def end_run(self) -> list[str]:
        return []

    def take_overflow(self) -> str:
        tally, self._overflow = self._overflow, _Overflow(self._sel)
        if not tally.overflowed_atoms:
            return ""
        return (
            f"in all, {tally.overflowed_atoms} of {tally.atoms} atoms, in "
            f"{tally.overflowed_frames} of {tally.frames} frames, had more neighbours than the "
            f"model's sel of {self._sel}; a model with sel {tally.needed_sel} would hold them all"
        )

    def _read(self, fields: dict[str, Any]) -> None:
        def count(value: object) -> int:
            if not isinstance(value, int) or not 0 <= value < 2**31:
                raise ValueError(f"{value!r} is not a count")
            return value

        if fields["version"] != _VERSION:
            raise Error(f"its version is {fields['version']!r}; a newer dpsinter may read it")
        self.type_map = [str(name) for name in fields["type_map"]]
        self.rcut = float(fields["rcut"])
        self.ntypes, self.dim_fparam, self.dim_aparam = (
            count(fields[key]) for key in ("ntypes", "dim_fparam", "dim_aparam")
        )
        self.default_fparam = [float(value) for value in fields.get("default_fparam", [])]
        self._sel = [count(slots) for slots in fields["sel"]]
        self._max_atoms, self._max_neighbors = (
            None if fields[key] is None else count(fields[key])
            for key in ("max_atoms", "max_neighbors")
        )
        self._mixed = fields["precision"] == "mixed"
        for caveat in fields["caveats"]:
            warn(str(caveat))

    @property
    def dim_descriptor(self) -> int:
        raise Error("an exported graph does not return descriptors; use the model itself")

    def compute(
        self,
        positions: Floats,
        types: NDArray[np.int32],
        cell: Sequence[Sequence[float]],
        periodic: Sequence[bool],
        fparam: Floats,
        aparam: Floats,
        *_: bool,
    ) -> tuple[Floats, ...]:
        atoms = len(types)
        rows = self._max_atoms or max(atoms, 1)
        if atoms > rows:
            raise Error(
                f"the frame has {atoms} atoms, but the graph holds {rows}; export it with "
                f"--max-atoms {atoms} or more"
            )
        layout = self.ntypes, self.rcut, self._sel, self._max_neighbors
        offsets, neighbors, overflowed, needed_sel = fill_slots(
            *layout, positions, types, cell, periodic, fparam, aparam
        )
        if overflowed and not self._warned:
            self._warned = True
            warn(
                f"{overflowed} of {atoms} atoms have more neighbours than the model's sel; "
                "the nearest are kept"
            )

        def padded(values: NDArray[Any], dtype: type, filler: int) -> NDArray[Any]:
            full: NDArray[Any] = np.full((rows, *values.shape[1:]), filler, dtype)
            full[:atoms] = values
            return full

        inputs = [padded(offsets, np.float32, 0)]
        inputs += [padded(indices, np.int32, -1) for indices in (neighbors, types)]
        inputs += [fparam.astype(np.float32)] * (self.dim_fparam > 0)
        inputs += [padded(aparam, np.float32, 0)] * (self.dim_aparam > 0)
        with self._lock:
            self._overflow.add(int(np.count_nonzero(types >= 0)), overflowed, needed_sel)
            energy, energies, forces, virial, virials = self._session.run(inputs)
        outputs = energy, forces[:atoms], virial, energies[:atoms], virials[:atoms]
        if not all(np.all(np.abs(output) < 1e30) for output in outputs):
            cause = ", as after an overflow of float16; try --precision float32"
            raise Error(f"the graph's result is not finite{cause if self._mixed else ''}")
        return tuple(output.ravel() for output in outputs)
