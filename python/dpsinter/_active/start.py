"""From a user's arguments to a job."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.data import atomic_numbers

from dpsinter import _native
from dpsinter._active.loop import Job, learn
from dpsinter._active.teacher import open_teacher
from dpsinter._native import Error

_Path = str | os.PathLike[str]
Structures = Atoms | _Path | Sequence[Atoms | _Path]


def _read(path: _Path) -> list[Atoms]:
    frames = []
    for names, types, positions, cell, periodic in _native.read_frames(path):
        if not names:
            raise Error(f"{path}: it names no elements; docs/systems.md says how each format does")
        symbols = [names[index] for index in types if index >= 0]
        if unknown := set(symbols) - atomic_numbers.keys():
            raise Error(f"{path}: {min(unknown)!r} is no element")
        real = positions.reshape(-1, 3)[np.array(types) >= 0]
        frames.append(Atoms(symbols, real, cell=cell, pbc=periodic))
    return frames


def _as_frames(given: Structures) -> list[Atoms]:
    items = [given] if isinstance(given, Atoms | str | os.PathLike) else given
    frames = [one for item in items for one in ([item] if isinstance(item, Atoms) else _read(item))]
    if not all(len(atoms) for atoms in frames):
        raise Error("a structure has no atoms")
    return frames


def distil_actively(
    teacher: _Path | BaseCalculator,
    *,
    structure: Structures,
    output: _Path,
    head: str | None = None,
    frames: Structures = (),
    labels: _Path | None = None,
    report: _Path | None = None,
    **limits: Any,  # noqa: ANN401
) -> dict[str, Any]:
    file = Path(_native.check_outputs(output, report or ""))
    job = Job(
        structures=_as_frames(structure),
        frames=_as_frames(frames),
        output=file,
        labels=Path(labels) if labels else file.with_suffix(".labels"),
        report=Path(report) if report else None,
        **limits,
    )
    job.check()
    known = {name for atoms in job.structures for name in atoms.symbols}
    if strangers := {name for atoms in job.frames for name in atoms.symbols} - known:
        raise Error(f"the frames have the element {min(strangers)}, which no structure has")
    if isinstance(teacher, str | os.PathLike) and file.exists() and Path(teacher).exists():
        if file.samefile(teacher):
            raise Error(f"{file}: the output would replace the teacher")
    return learn(job, open_teacher(teacher, head))
