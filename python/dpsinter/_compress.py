"""The compress command, as a function."""

import json
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

from dpsinter import _native

_Path = str | PathLike[str]


def compress(
    input: _Path,
    output: _Path,
    *,
    precision: Literal["float32", "float64"] | None = None,
    data: _Path | Sequence[_Path] = (),
    step: float | None = None,
    extrapolate: float | None = None,
    name_types: Sequence[str] = (),
    type_map: Sequence[str] = (),
    threads: int | None = None,
) -> dict[str, Any]:
    """Writes a fast `.dps` form of a model, and returns the measured sizes, times and errors.

    The arguments are the flags of `dpsinter compress`, and the result is what its `--json` prints.
    """
    systems = [data] if isinstance(data, str | PathLike) else list(data)
    report = _native.compress(
        input,
        output,
        precision or "",
        systems,
        step or 0,
        extrapolate,
        name_types,
        type_map,
        threads or 0,
    )
    return dict(json.loads(report))
