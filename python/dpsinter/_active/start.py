"""From a user's arguments to a job."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.data import atomic_numbers

from dpsinter import _native
from dpsinter._active.explore import STATE_ARRAYS, TOTALS, state_of
from dpsinter._active.loop import Job, learn
from dpsinter._active.teacher import open_teacher
from dpsinter._native import Error

_Path = str | os.PathLike[str]
Structures = Atoms | _Path | Sequence[Atoms | _Path]


def _has_state(path: Path) -> bool:
    """Only ASE's reader keeps the moments and charges of an extended XYZ file."""
    if path.suffix.lower() not in (".xyz", ".extxyz"):
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        header = file.readline() + file.readline()
    return bool(set(re.findall(r"(\w+)[=:]", header)) & (STATE_ARRAYS | TOTALS))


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
    if not _has_state(Path(path)):
        return frames
    try:
        return list(ase.io.iread(Path(path), format="extxyz", do_not_split_by_at_sign=True))
    except (OSError, ValueError, KeyError) as error:
        raise Error(f"{path}: ASE cannot read its moments or charges: {error}") from None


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
    state = set.intersection(*map(state_of, job.structures))
    if lacking := {name for atoms in job.frames for name in state - state_of(atoms)}:
        raise Error(
            f"the structures have {min(lacking)}, and the teacher needs it in the frames too"
        )
    if isinstance(teacher, str | os.PathLike) and file.exists() and Path(teacher).exists():
        if file.samefile(teacher):
            raise Error(f"{file}: the output would replace the teacher")
    return learn(job, open_teacher(teacher, head))
