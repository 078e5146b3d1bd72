"""The ASE calculator. It needs ASE: `pip install ase`."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, PropertyNotImplementedError, all_changes
from ase.data import chemical_symbols
from numpy.typing import NDArray

from dpsinter._elements import match_types, types_by_name
from dpsinter._motion import Motion
from dpsinter._native import Error
from dpsinter.infer import DeepPot

__all__ = ["DP"]

_MODEL_OPTIONS = ("precision", "engine", "threads")
_TUNING_OPTIONS = ("max_force_error", "save", "report")
_PARAMETERS = ("fparam", "aparam")


def _advice(key: str) -> str:
    if key == "device":
        return 'for a GPU, give engine="cuda", and choose it with CUDA_VISIBLE_DEVICES'
    if key in _PARAMETERS:
        return f'put it in atoms.info["{key}"]'
    if key == "type_map":
        return "did you mean type_dict=?"
    meant = get_close_matches(key, [*_MODEL_OPTIONS, *_TUNING_OPTIONS, "type_dict"], 1, cutoff=0.8)
    return f"did you mean {meant[0]}=?" if meant else "remove it"


def _require_agreement(type_dict: Mapping[str, int], names: Sequence[str], model: object) -> None:
    """An element that the model does not know may stand for any of its types."""
    for element, index in type_dict.items():
        if element in names and 0 <= index < len(names) and names[index] != element:
            raise Error(
                f"{model}: type_dict gives {element} the type {index}, which the model calls "
                f"{names[index]}; correct or remove type_dict, or if that is meant, give those "
                f"atoms the symbol {names[index]} and keep their masses"
            )


class DP(Calculator):
    """A Deep Potential in ASE. Each axis is periodic or not as `atoms.pbc` says.

    Args:
        model: The model file.
        type_dict: The model's type for each element. By default from its type map.
        neighbor_list, head, nlist_backend: As for `DeepPot`.
        max_force_error: With this budget, in eV/Å, the model tunes itself during dynamics.
        save, report: The .dps file for the tuned model, and the HTML file for the evidence.
        **kwargs: `precision`, `engine` and `threads` as for `DeepPot`, and ASE's `atoms` and
            `directory`. Any other would have no effect, and is an error.

    A model's fparam and aparam come from `atoms.info`. With a guarded model, `results` also has
    each atom's `guard_weights`, and the `share_on_original` in all calculations so far.
    A tuned model adds the `force_error` and the `largest_force_error` that it has measured, and its
    `gain` in speed.
    """

    name = "DP"
    _motion: Motion | None = None
    implemented_properties = ["energy", "free_energy", "energies", "forces", "virial", "stress"]

    def __init__(
        self,
        model: str | PathLike[str],
        label: str = "DP",
        type_dict: Mapping[str, int] | None = None,
        neighbor_list: object = None,
        head: str | None = None,
        nlist_backend: object = "auto",
        *,
        max_force_error: float | None = None,
        save: str | PathLike[str] | None = None,
        report: str | PathLike[str] | None = None,
        **kwargs: Any,  # noqa: ANN401
    ) -> None:
        options = {key: kwargs.pop(key) for key in _MODEL_OPTIONS if key in kwargs}
        kwargs.pop("auto_batch_size", None)
        if str(kwargs.get("device")) == ("cuda" if options.get("engine") == "cuda" else "cpu"):
            del kwargs["device"]
        self.dp = DeepPot(model, head=head, **options)
        names = self.dp.get_type_map()
        if not type_dict and not names:
            raise Error(f"{model}: the model names no elements; give type_dict, as in {{'Cu': 0}}")
        self.type_dict = dict(type_dict or types_by_name(names))
        _require_agreement(self.type_dict, names, model)
        self._parameters_used: dict[str, NDArray[Any]] = {}
        self._steps = 0
        if max_force_error is not None:
            if isinstance(max_force_error, bool) or not isinstance(max_force_error, Real):
                raise Error(f"max_force_error is {max_force_error!r}, expected a number, in eV/Å")
            folder = Path(kwargs.get("directory", "."))
            if save or report:
                folder.mkdir(parents=True, exist_ok=True)
            files = (folder / one if one else "" for one in (save, report))
            self.dp._start_tuning(float(max_force_error), *files)
            self._motion = Motion()
        elif save or report:
            raise Error("save= and report= go only with max_force_error=")
        super().__init__(label=label, **kwargs)

    def set(self, **kwargs: Any) -> dict[str, Any]:  # noqa: ANN401
        """ASE would store any keyword, also from the constructor, and go on as before."""
        if fixed := kwargs.keys() & {"model", "type_dict", *_MODEL_OPTIONS, *_TUNING_OPTIONS}:
            raise Error(f"{min(fixed)} cannot be changed; make a new calculator")
        if kwargs:
            raise Error(f"{min(kwargs)}= would have no effect; {_advice(min(kwargs))}")
        return {}

    def check_state(self, atoms: Atoms, tol: float = 1e-15) -> list[str]:
        """ASE does not look into `atoms.info`, and would return the results for old parameters."""
        used = self._parameters_used
        changed = [key for key in used if not np.array_equal(atoms.info.get(key), used[key])]
        return [*super().check_state(atoms, tol), *changed]

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy", "forces", "virial"),
        system_changes: Sequence[str] = all_changes,
    ) -> None:
        if atoms is not None:
            self.atoms = atoms.copy()
        atoms = self.atoms
        if atoms is None:
            raise Error("the calculator has no atoms")
        self.results = {}
        given = {key: atoms.info[key] for key in _PARAMETERS if atoms.info.get(key) is not None}
        self._parameters_used = {key: np.array(given.get(key)) for key in _PARAMETERS}
        frames = self.dp._frames(
            atoms.positions[None],
            atoms.cell.array,
            match_types(atoms.numbers, chemical_symbols, self.type_dict, self.dp.model_file),
            given.get("fparam"),
            given.get("aparam"),
        )
        frames.periodic = atoms.pbc.tolist()
        if self._motion and self._motion.is_dynamics(atoms):
            self._steps += 1
            self.dp._advance(frames, self._steps)
        found = self.dp._compute(frames, 0, keep_list=True)
        energy, forces, virial, energies, _, _, weights, *_ = found

        virial = virial.reshape(3, 3)
        self.results = {
            "energy": energy,
            "free_energy": energy,
            "energies": energies,
            "forces": forces.reshape(-1, 3),
            "virial": virial,
        }
        if self.dp.has_guard():
            self.results["guard_weights"] = weights
            self.results["share_on_original"] = self.dp.get_share_on_original()
        if self._motion:
            names = "force_error", "largest_force_error", "gain"
            self.results |= zip(names, self.dp._native.run_figures(), strict=True)
        if atoms.pbc.any() and (volume := atoms.cell.volume) > 0:
            stress = -(virial + virial.T) / (2 * volume)
            self.results["stress"] = stress.flat[[0, 4, 8, 5, 2, 1]]
        elif "stress" in properties:
            raise PropertyNotImplementedError("stress needs a periodic cell with a volume")
