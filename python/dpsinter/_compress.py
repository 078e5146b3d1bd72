"""The compress command as a function, and distillation from any ASE calculator."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dpsinter import _native
from dpsinter._bridge import AlgorithmBridge, CalculatorBridge
from dpsinter.algorithms import Algorithm

if TYPE_CHECKING:
    from ase import Atoms
    from ase.calculators.calculator import BaseCalculator

    _Frames = Atoms | str | PathLike[str] | Sequence[Atoms | str | PathLike[str]]

_Path = str | PathLike[str]
_Entry = str | Mapping[str, Any] | Algorithm
_Recipe = _Path | Sequence[_Entry] | Mapping[str, Any]

_STUDENT = {
    "descriptor": {
        "type": "se_e2_a",
        "sel": "auto:1.5",
        "rcut": 6.0,
        "rcut_smth": 0.5,
        "neuron": [8, 16, 32],
        "axis_neuron": 8,
    },
    "fitting_net": {"neuron": [64, 64, 64]},
}


def _paths(given: _Path | Sequence[_Path]) -> list[str]:
    return [os.fspath(p) for p in ([given] if isinstance(given, str | PathLike) else given)]


def _path_or_none(given: _Path | None) -> str | None:
    return None if given is None else os.fspath(given)


def _numbers(given: float | Sequence[float] | None) -> list[float]:
    return [] if given is None else [float(value) for value in np.atleast_1d(given)]


def _as_command(arguments: Mapping[str, object]) -> list[str]:
    """The command that does the same as a call of `compress`, for its report."""
    words = ["dpsinter", "compress"]
    for name, value in arguments.items():
        values = [value] if isinstance(value, str | PathLike) else np.array(value, ndmin=1).tolist()
        if value is not None and value is not False and values:
            words += ["--" + name.replace("_", "-"), *([] if value is True else map(str, values))]
    return words


def _run(
    recipe: _Recipe | None, teacher: "BaseCalculator | None", **options: object
) -> dict[str, Any]:
    algorithms: list[AlgorithmBridge] = []

    def encode(entry: object) -> object:
        if isinstance(entry, Algorithm):
            algorithms.append(AlgorithmBridge(entry))
            return {"name": "custom", "index": len(algorithms) - 1}
        if isinstance(entry, PathLike):
            return os.fspath(entry)
        if hasattr(entry, "tolist"):
            return entry.tolist()
        raise TypeError(f"a recipe holds names, dicts and instances of Algorithm, not {entry!r}")

    if isinstance(recipe, str | PathLike):
        options["recipe_file"] = os.fspath(recipe)
    elif recipe is not None:
        options["recipe"] = json.dumps(recipe, default=encode)
    bridge = None if teacher is None else CalculatorBridge(teacher)
    report, failure = _native.compress(algorithms=algorithms, teacher=bridge, **options)
    if failure:
        error = _native.Error(failure)
        error.findings = json.loads(report)
        raise error
    return dict(json.loads(report))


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
    structure: _Path | Sequence[_Path] = (),
    temperature: float | Sequence[float] | None = None,
    max_force_error: float | None = None,
    max_energy_error: float | None = None,
    max_stress_error: float | None = None,
    max_error: float | None = None,
    head: str | None = None,
    retrain: bool = False,
    time_limit: float | None = None,
    report: _Path | None = None,
    properties: bool = False,
    part: Literal["reduced", "original"] | None = None,
    recipe: _Recipe | None = None,
    teacher: "BaseCalculator | None" = None,
    allow_large_error: bool = False,
    engine: Literal["cpu", "cuda"] = "cpu",
    checkpoint: _Path | None = None,
) -> dict[str, Any]:
    """Writes a fast `.dps` form of a model, and returns the measured sizes, times and errors.

    The arguments are the flags of `dpsinter compress`, and the result is what its `--json` prints.
    `recipe` is a file, or what one holds, and may have instances of `Algorithm` among its entries.
    `teacher` is an ASE calculator for it to train on.
    """
    command = (
        _as_command(locals())
        if (max_force_error or max_error) and teacher is None and recipe is None
        else []
    )
    if _paths(data) and _paths(structure):
        raise _native.Error("give only one of data and structure")
    return _run(
        recipe,
        teacher,
        input=os.fspath(input),
        output=os.fspath(output),
        precision=precision,
        data=_paths(data) + _paths(structure),
        structures=bool(_paths(structure)),
        temperatures=_numbers(temperature),
        step=step,
        extrapolate=extrapolate,
        names=name_types,
        type_map=type_map,
        threads=threads,
        max_force_error=max_force_error,
        max_energy_error=max_energy_error,
        max_stress_error=max_stress_error,
        max_error=max_error,
        head=head,
        retrain=bool(retrain),
        time_limit=time_limit,
        report=_path_or_none(report),
        properties=bool(properties),
        part=part,
        command=command,
        allow_large_error=bool(allow_large_error),
        engine=engine,
        checkpoint=_path_or_none(checkpoint),
    )


def distil(
    teacher: "BaseCalculator | _Path",
    data: "_Frames | None" = None,
    output: _Path = "student.dps",
    *,
    structure: "_Frames | None" = None,
    temperature: float | Sequence[float] | None = None,
    threads: int | None = None,
    allow_large_error: bool = False,
    **options: Any,  # noqa: ANN401
) -> dict[str, Any]:
    """Trains a fast model on the labels of a teacher, and writes it as `.dps`.

    With `structure`, this is `dpsinter distil`. It takes that command's other flags as `head`,
    `pressure`, `frames`, `labels`, `max_force_error`, `max_labels`, `time_limit` and `report`, and
    returns what its `--json` prints.

    With `data`, an ASE calculator labels all those frames, and the result has the errors on some
    that were held out. Then `student` is the `model` section of a training input, `steps` is the
    length of its training, `engine` says where that runs, and `checkpoint` keeps its state.

    Both are an `ase.Atoms`, a list of them, or the paths of systems. A student whose error is over
    a quarter of the forces is refused, unless `allow_large_error`.
    """
    if teacher is None:
        raise TypeError("the teacher must be an ASE calculator, not None")
    options |= {"output": output, "temperatures": _numbers(temperature), "threads": threads}
    options["allow_large_error"] = bool(allow_large_error)
    if data is not None and structure is None:
        if isinstance(teacher, str | PathLike):
            raise TypeError("with data, the teacher must be an ASE calculator")
        return _distil_on_frames(teacher, data, **options)
    if data is not None or structure is None:
        raise _native.Error("give one of data and structure")
    from dpsinter._active.start import distil_actively

    options["pressures"] = _numbers(options.pop("pressure", None))
    return distil_actively(teacher, structure=structure, **options)


def _distil_on_frames(
    teacher: "BaseCalculator",
    data: "_Frames",
    *,
    output: _Path,
    temperatures: list[float],
    threads: int | None,
    allow_large_error: bool,
    student: Mapping[str, Any] | None = None,
    steps: int = 20000,
    engine: Literal["cpu", "cuda"] = "cpu",
    checkpoint: _Path | None = None,
) -> dict[str, Any]:
    import ase.io

    model = dict(_STUDENT if student is None else student)
    recipe = {
        "algorithms": [{"name": "distil", "student": model}, "refit_bias"],
        "training": {"steps": steps, "start_lr": 5e-3},
    }
    items = [data] if isinstance(data, str | PathLike | ase.Atoms) else list(data)
    paths = _paths([item for item in items if not isinstance(item, ase.Atoms)])
    frames = [
        ase.Atoms(item.numbers, item.positions, cell=item.cell, pbc=item.pbc)
        for item in items
        if isinstance(item, ase.Atoms)
    ]
    with tempfile.TemporaryDirectory() as folder:
        if frames:
            paths.append(os.path.join(folder, "frames.xyz"))
            ase.io.write(paths[-1], frames, format="extxyz")
        return _run(
            recipe,
            teacher,
            output=os.fspath(output),
            data=paths,
            type_map=model.get("type_map"),
            temperatures=temperatures,
            threads=threads,
            allow_large_error=allow_large_error,
            engine=engine,
            checkpoint=_path_or_none(checkpoint),
        )
