"""A teacher is a model's file, the import name of an ASE calculator, or such a calculator."""

import hashlib
import importlib
import json
import logging
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator, PropertyNotImplementedError

from dpsinter._native import Error
from dpsinter.calculator import DP

log = logging.getLogger("dpsinter")


@dataclass
class Teacher:
    calculator: BaseCalculator
    # Labels of teachers with different identities must not be mixed.
    identity: str

    def label(self, atoms: Atoms) -> dict[str, np.ndarray]:
        """Returns DeePMD-kit's arrays. Raises whatever the calculator does."""
        atoms = atoms.copy()
        atoms.calc = self.calculator
        labels = {"force": atoms.get_forces()}
        # Where a calculator has a free energy, the forces are the gradient of that.
        is_free = "free_energy" in getattr(self.calculator, "results", {})
        labels["energy"] = np.array(atoms.get_potential_energy(force_consistent=is_free))
        try:
            if atoms.pbc.all():
                labels["virial"] = -atoms.get_stress(voigt=False) * atoms.get_volume()
        except PropertyNotImplementedError:
            pass
        if not all(np.isfinite(values).all() for values in labels.values()):
            raise Error("its result is not finite")
        return labels


def _from_file(path: Path, head: str | None) -> BaseCalculator:
    try:
        return DP(path, head=head)
    except Error as error:
        refusal = str(error).removeprefix(f"{path}: ").partition(". To get a fast")[0]
    try:
        from deepmd.calculator import DP as TheirCalculator
    except ImportError:
        raise Error(
            f"{path}: {refusal}. DeePMD-kit may open it, but {sys.executable} does not have that; "
            "install both in one environment"
        ) from None
    if TheirCalculator is DP:
        raise Error(
            f"{path}: {refusal}. DeePMD-kit may open it, but here deepmd is dpsinter's stand-in; "
            "take the folder of dpsinter link-dp off PYTHONPATH"
        )
    log.info("DeePMD-kit runs the teacher")
    try:
        return TheirCalculator(model=str(path), head=head)
    except Exception as error:
        raise Error(f"{path}: {refusal}, and DeePMD-kit cannot open it: {error}") from error


def _from_import_name(name: str) -> BaseCalculator:
    parts = re.fullmatch(r"([\w.]+)[:.](\w+)", name)
    missing = f"{name}: there is no such file"
    if parts is None:
        raise Error(f"{missing}, and it is no import name such as ase.calculators.emt:EMT")
    sys.path.append(os.getcwd())
    try:
        make = getattr(importlib.import_module(parts[1]), parts[2])
    except (ImportError, AttributeError) as error:
        raise Error(f"{missing}, and it cannot be imported: {error}") from None
    finally:
        sys.path.pop()
    try:
        return make() if callable(make) else make
    except Exception as error:
        raise Error(f"{name}: calling it with no arguments fails: {error}") from error


def open_teacher(given: str | os.PathLike[str] | BaseCalculator, head: str | None) -> Teacher:
    if isinstance(given, str | os.PathLike) and Path(given).is_file():
        digest = hashlib.sha256(Path(given).read_bytes()).hexdigest()
        return Teacher(_from_file(Path(given), head), f"sha256 {digest} {head or ''}".strip())
    if head is not None:
        raise Error("a head goes only with a teacher that is a file")
    name = None
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        calculator = _from_import_name(name)
    else:
        calculator = given
    if not hasattr(calculator, "get_forces"):
        raise Error(f"the teacher {given} is no ASE calculator")
    kind = f"{type(calculator).__module__}.{type(calculator).__qualname__}"
    settings = json.dumps(getattr(calculator, "parameters", {}), default=lambda _: None)
    return Teacher(calculator, f"{name or kind} {settings}")
