"""The teacher's labels, which are saved as a DeePMD data set as they come."""

import fcntl
import hashlib
import itertools
import json
import logging
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from ase import Atoms

from dpsinter._active.teacher import Teacher
from dpsinter._native import Error

log = logging.getLogger("dpsinter")

# A teacher that fails on this many frames in a row is taken to fail on all.
MOST_FAILURES = 8


def key_of(atoms: Atoms) -> str:
    parts = (atoms.numbers, atoms.positions, atoms.cell.array)
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:20]


def replace_text(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def _number_of(path: Path) -> int:
    return int(path.suffix[1:]) if path.suffix[1:].isdecimal() else -1


class Labels:
    """Each order of atoms is a system. Each frame is a set, which appears whole or not at all."""

    def __init__(self, folder: Path, teacher: Teacher, job: str, stack: ExitStack) -> None:
        """`job` names the work that is asked for. A job counts only the calls since it began."""
        self.folder, self.teacher = folder, teacher
        self._index = folder / "distil.json"
        folder.mkdir(exist_ok=True)
        if not self._index.exists() and any(folder.glob("[!.]*")):
            raise Error(f"{folder}: it holds other files than labels; choose another with --labels")
        try:
            fcntl.flock(
                stack.enter_context((folder / ".lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
            )
        except BlockingIOError:
            raise Error(f"{folder}: another job is adding to these labels") from None
        self._state = self._read_index()
        self._remove_empty_systems()
        sets = sorted(folder.glob("*/set.*"), key=lambda path: path.name)
        self.frames = [self._read(path) for path in sets]
        self._numbers = itertools.count(max(map(_number_of, sets), default=-1) + 1)
        self._start = self._state["jobs"].setdefault(job, self._all_calls())
        self._failures = 0
        self._save_index()

    @property
    def calls(self) -> int:
        return self._all_calls() - self._start

    @property
    def failed(self) -> int:
        return len(self._state["failed"])

    @property
    def student_size(self) -> int:
        """A job goes on with the size of student that these labels were found to need."""
        return int(self._state["student_size"])

    @student_size.setter
    def student_size(self, size: int) -> None:
        self._state["student_size"] = size
        self._save_index()

    def add(self, frames: Iterable[Atoms]) -> list[Atoms]:
        """Returns the frames that were new and that the teacher could label."""
        known = {key_of(atoms) for atoms in self.frames} | set(self._state["failed"])
        first = len(self.frames)
        failed = []
        for atoms in frames:
            if (key := key_of(atoms)) in known:
                continue
            known.add(key)
            try:
                labels = self.teacher.label(atoms)
            except Exception as error:
                self._note_failure(error)
                failed.append(key)
                continue
            self._failures = 0
            self.frames.append(self._read(self._write(atoms, labels)))
            self._keep_failures(failed)
        self._keep_failures(failed)
        return self.frames[first:]

    def _all_calls(self) -> int:
        return len(self.frames) + self.failed

    def _note_failure(self, error: Exception) -> None:
        self._failures += 1
        cause = f"{type(error).__name__}: {error}"
        if self._failures == MOST_FAILURES:
            raise Error(
                f"the teacher failed on {MOST_FAILURES} frames in a row; {cause}"
            ) from error
        log.warning("warning: the teacher failed on a frame, which is left out; %s", cause)

    # A run of failures that ends the job is not kept, since it says nothing about those frames.
    def _keep_failures(self, keys: list[str]) -> None:
        if keys:
            self._state["failed"] += keys
            keys.clear()
            self._save_index()

    def _read_index(self) -> dict:
        state: dict = {
            "teacher": self.teacher.identity,
            "jobs": {},
            "failed": [],
            "student_size": 0,
        }
        try:
            saved = json.loads(self._index.read_bytes()) if self._index.exists() else state
            state = {key: type(value)(saved[key]) for key, value in state.items()}
        except (ValueError, KeyError, TypeError) as error:
            raise Error(f"{self._index}: it is damaged: {error}") from None
        if state["teacher"] != self.teacher.identity and any(self.folder.glob("*/set.*")):
            raise Error(
                f"{self.folder}: its labels are from another teacher, {state['teacher']}; "
                "choose another folder with --labels"
            )
        return state | {"teacher": self.teacher.identity}

    def _save_index(self) -> None:
        replace_text(self._index, json.dumps(self._state, indent=1))

    def _write(self, atoms: Atoms, labels: dict[str, np.ndarray]) -> Path:
        order = hashlib.sha256(atoms.numbers.tobytes()).hexdigest()[:6]
        system = self.folder / f"{atoms.get_chemical_formula()[:80]}-{order}"
        names, types = np.unique(atoms.get_chemical_symbols(), return_inverse=True)
        partial = system / ".partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for key, values in (labels | {"coord": atoms.positions, "box": atoms.cell.array}).items():
            np.save(partial / f"{key}.npy", np.reshape(values, (1, -1)).astype(float))
        replace_text(system / "type_map.raw", "\n".join(names) + "\n")
        replace_text(system / "type.raw", "".join(f"{kind}\n" for kind in types))
        return partial.rename(system / f"set.{next(self._numbers):06}")

    def _remove_empty_systems(self) -> None:
        """A killed job or a removed label can leave one, and training would refuse it."""
        for types in self.folder.glob("*/type.raw"):
            if not any(types.parent.glob("set.*")):
                types.unlink()

    @staticmethod
    def _read(path: Path) -> Atoms:
        try:
            names = np.array((path.parent / "type_map.raw").read_text().split())
            types = np.loadtxt(path.parent / "type.raw", dtype=int, ndmin=1)
            positions, cell, forces = (
                np.load(path / f"{key}.npy").reshape(-1, 3) for key in ("coord", "box", "force")
            )
            atoms = Atoms(names[types].tolist(), positions, cell=cell, pbc=True)
            atoms.info = {"energy": np.load(path / "energy.npy").item(), "forces": forces}
        except (OSError, ValueError, IndexError, KeyError, EOFError) as error:
            raise Error(f"{path}: this label is damaged; remove it: {error}") from None
        return atoms
