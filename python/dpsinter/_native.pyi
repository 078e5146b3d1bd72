from collections.abc import Sequence
from os import PathLike
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Path: TypeAlias = str | PathLike[str]

version: str

class Error(ValueError, RuntimeError):
    findings: dict[str, object]  # Only from a search.

class Potential:
    def __init__(self, path: _Path, engine: str, precision: str, threads: int, /) -> None: ...
    def __getstate__(self, /) -> tuple[object, ...]: ...
    def __setstate__(self, state: tuple[object, ...], /) -> None: ...
    def __deepcopy__(self, memo: object, /) -> Potential: ...
    @property
    def type_map(self) -> list[str]: ...
    @property
    def ntypes(self) -> int: ...
    @property
    def rcut(self) -> float: ...
    @property
    def dim_fparam(self) -> int: ...
    @property
    def default_fparam(self) -> list[float]: ...
    @property
    def dim_aparam(self) -> int: ...
    @property
    def dim_descriptor(self) -> int: ...
    @property
    def searches(self) -> int: ...
    def take_overflow(self, /) -> str: ...
    def compute(
        self,
        positions: _Floats,
        types: NDArray[np.int32],
        cell: Sequence[Sequence[float]],
        periodic: Sequence[bool],
        fparam: _Floats,
        aparam: _Floats,
        atomic_virial: bool,
        descriptor: bool,
        keep_list: bool,
        /,
    ) -> tuple[float, _Floats, _Floats, _Floats, _Floats, _Floats]: ...

def deviation(
    rows: _Floats,
    types: NDArray[np.int32],
    from_labels: bool,
    relative_force: float | None,
    relative_virial: float | None,
    /,
) -> _Floats: ...
def check_table(path: _Path, /) -> None: ...
def append_table(path: _Path, text: str, /) -> None: ...
def fill_slots(
    ntypes: int,
    rcut: float,
    sel: Sequence[int],
    max_neighbors: int | None,
    positions: _Floats,
    types: NDArray[np.int32],
    cell: Sequence[Sequence[float]],
    periodic: Sequence[bool],
    fparam: _Floats,
    aparam: _Floats,
    /,
) -> tuple[_Floats, _Floats, int, list[int]]: ...

class ModelArrays:
    @property
    def type_map(self) -> list[str]: ...
    def names(self, /) -> list[str]: ...
    def get(self, name: str, /) -> _Floats: ...
    def set(self, name: str, values: _Floats, /) -> None: ...

class LearnerArrays:
    def names(self, /) -> list[str]: ...
    def get(self, name: str, /) -> _Floats: ...
    def set(self, name: str, values: _Floats, /) -> None: ...

def compress(**options: object) -> tuple[str, str]: ...
