"""Arrays in any of the shapes that DeePMD-kit takes, checked and brought to one."""

from dataclasses import dataclass
from itertools import accumulate
from math import prod
from operator import mul

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpsinter._native import Error

Floats = NDArray[np.float64]
Shape = tuple[int, ...]


@dataclass
class Frames:
    positions: Floats  # [frame][atom][3]
    types: NDArray[np.int32]  # [frame][atom]
    cells: Floats  # [frame][3][3]
    periodic: list[bool]  # For each cell vector.
    fparam: Floats  # [frame][dim_fparam]
    aparam: Floats  # [frame][atom][dim_aparam]


def as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise Error(f"{name} must be an array of real numbers: {error}") from None


def _is_regrouping(given: Shape, full: Shape) -> bool:
    """Whether `given` comes from `full` by joining adjacent axes, and so means the same order."""

    def boundaries(shape: Shape) -> set[int]:
        return set(accumulate(shape, mul, initial=1))

    size = prod(full)
    return prod(given) == size and (size == 0 or boundaries(given) <= boundaries(full))


def with_shape(name: str, values: ArrayLike, shape: Shape, shared_axes: int = 0) -> Floats:
    """`values` in `shape`. They may stand for all of its first `shared_axes` axes at once."""
    array = as_floats(name, values)
    allowed = [shape[skipped:] for skipped in range(shared_axes + 1)]
    for part in allowed:
        if _is_regrouping(array.shape, part):
            return array.reshape(shape) if part == shape else np.full(shape, array.reshape(part))
    raise Error(f"{name} has the shape {array.shape}, expected {' or '.join(map(str, allowed))}")


def as_types(atom_types: ArrayLike, mixed_type: bool) -> NDArray[np.int32]:
    types = as_floats("atom_types", atom_types)
    if not (types.ndim == 2 if mixed_type else types.ndim > 0 and types.shape[:-1] in ((), (1,))):
        expected = "(nframes, natoms) with mixed_type" if mixed_type else "(natoms,)"
        raise Error(f"atom_types has the shape {types.shape}, expected {expected}")
    if not np.all((types == np.floor(types)) & (np.abs(types) < 2**31)):
        raise Error("atom_types must hold whole numbers: indices into the model's type map")
    return types.astype(np.int32)


def as_parameter(name: str, values: ArrayLike | None, shape: Shape) -> Floats:
    if values is not None and shape[-1] == 0 and np.size(values) > 0:
        raise Error(f"{name} is given, but the model takes none")
    if values is None and shape[-1] > 0:
        raise Error(f"the model needs {name}, of the shape {shape} or {shape[-1:]}")
    if values is None or shape[-1] == 0:
        return np.empty(shape)
    return with_shape(name, values, shape, shared_axes=len(shape) - 1)


def as_frames(
    coords: ArrayLike,
    cells: ArrayLike | None,
    types: NDArray[np.int32],
    fparam: ArrayLike | None,
    aparam: ArrayLike | None,
    dimensions: tuple[int, int],
) -> Frames:
    """`dimensions` are those of fparam and aparam."""
    positions = as_floats("coords", coords)
    atoms = types.shape[-1]
    frames = positions.size // (3 * atoms) if atoms else len(np.atleast_2d(positions))
    if not _is_regrouping(positions.shape, (frames, atoms, 3)):
        raise Error(
            f"coords has the shape {positions.shape}, expected (nframes, {atoms}, 3) or "
            f"(nframes, {3 * atoms}) for {atoms} atom types"
        )
    if types.ndim == 2 and len(types) not in (1, frames):
        raise Error(f"atom_types has the shape {types.shape}, expected {(frames, atoms)}")
    box = (frames, 3, 3)
    return Frames(
        positions=positions.reshape(frames, atoms, 3),
        types=np.broadcast_to(types, (frames, atoms)),
        cells=np.zeros(box) if cells is None else with_shape("cells", cells, box),
        periodic=[cells is not None] * 3,
        fparam=as_parameter("fparam", fparam, (frames, dimensions[0])),
        aparam=as_parameter("aparam", aparam, (frames, atoms, dimensions[1])),
    )
