"""The teacher's labels, which are saved as a DeePMD data set as they come."""

import fcntl
import hashlib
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
    return hashlib.sha256(b"".join(np.ascontiguousarray(part) for part in parts)).hexdigest()[:20]


def replace_text(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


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
        self.frames = [
            self._read(path) for path in sorted(folder.glob("*/set.*"), key=lambda p: p.name)
        ]
        self._start = self._state["jobs"].setdefault(job, self._all_calls())
        self._failures = 0
        self._save_index()

    @property
    def calls(self) -> int:
        return self._all_calls() - self._start

    @property
    def failed(self) -> int:
        return len(self._state["failed"])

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
        state: dict = {"teacher": self.teacher.identity, "jobs": {}, "failed": []}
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
        name = f"set.{len(self.frames):06}"
        partial = self.folder.with_name(f".{self.folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        (partial / name).mkdir(parents=True)
        (partial / "type_map.raw").write_text("\n".join(names) + "\n")
        np.savetxt(partial / "type.raw", types, fmt="%d")
        for key, values in (labels | {"coord": atoms.positions, "box": atoms.cell.array}).items():
            np.save(partial / name / f"{key}.npy", np.reshape(values, (1, -1)).astype(float))
        if system.exists():
            (partial / name).rename(system / name)
            shutil.rmtree(partial)
        else:
            partial.rename(system)
        return system / name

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
