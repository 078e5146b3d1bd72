"""An exported graph in the place of `_native.Potential`: it fills and pads the inputs."""

import json
from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsinter._frames import Floats
from dpsinter._native import Error, fill_slots
from dpsinter._sessions import Session
from dpsinter._warn import warn

_VERSION = 1


class ExportedPotential:
    def __init__(self, session: Session) -> None:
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
        self._lock = Lock()
        self._warned = False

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
        offsets, neighbors, overflowed = fill_slots(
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
            energy, energies, forces, virial, virials = self._session.run(inputs)
        outputs = energy, forces[:atoms], virial, energies[:atoms], virials[:atoms]
        if not all(np.all(np.abs(output) < 1e30) for output in outputs):
            cause = ", as after an overflow of float16; try --precision float32"
            raise Error(f"the graph's result is not finite{cause if self._mixed else ''}")
        return tuple(output.ravel() for output in outputs)
