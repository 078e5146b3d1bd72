"""How far a committee of models disagrees."""

from collections.abc import Mapping, Sequence
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpsinter import _native
from dpsinter._elements import match_types, types_by_name
from dpsinter._frames import Floats, as_types, with_shape
from dpsinter._native import Error
from dpsinter.infer.deep_pot import DeepPot

__all__ = ["calc_model_devi", "calc_model_devi_e", "calc_model_devi_f", "calc_model_devi_v"]

_COLUMNS = [f"{kind}_devi_{of}" for of in "vf" for kind in ("max", "min", "avg")] + ["devi_e"]


def calc_model_devi(
    coord: ArrayLike,
    box: ArrayLike | None,
    atype: ArrayLike,
    models: Sequence[DeepPot],
    fname: str | PathLike[str] | None = None,
    frequency: int = 1,
    mixed_type: bool = False,
    fparam: ArrayLike | None = None,
    aparam: ArrayLike | None = None,
    real_data: Mapping[str, ArrayLike] | None = None,
    atomic: bool = False,
    relative: float | None = None,
    relative_v: float | None = None,
) -> Floats:
    """The rows of `model_devi.out`, one for each frame.

    Args:
        coord, box, atype, mixed_type, fparam, aparam: As for `DeepPot.eval`. The types are those
            of the first model, and are matched to the others' by name.
        fname: A file to append the rows to, under a header. If it exists, it must hold deviations.
        frequency: Steps between frames, for the first column.
        real_data: Labels to measure from in place of the committee's mean: "force", and "energy"
            and "virial" per atom.
        atomic: Whether to add the force deviation of each atom.
        relative, relative_v: Divide force or virial deviations by the size plus this level.

    Returns:
        Step, max, min and avg of the virial deviation, the same of the force's, and the energy's.
    """
    if not models or not all(isinstance(model, DeepPot) for model in models):
        raise Error("models must be a list of one or more DeepPot objects")
    if fname:
        _native.check_table(fname)
    types = as_types(atype, mixed_type)
    rows = []
    for model in models:
        own = _in_types_of(model, types, models[0].get_type_map())
        rows.append(_as_rows(*model.eval(coord, box, own, False, fparam, aparam, mixed_type)[:3]))
    types = np.broadcast_to(types, (len(rows[0]), types.shape[-1]))
    if real_data is not None:
        rows.append(_label_rows(real_data, types))

    table = np.empty((len(types), 1 + len(_COLUMNS) + types.shape[1]))
    table[:, 0] = np.arange(len(types)) * frequency
    for index, frame in enumerate(np.stack(rows, axis=1)):
        table[index, 1:] = _native.deviation(
            frame, np.ascontiguousarray(types[index]), real_data is not None, relative, relative_v
        )
    if not atomic:
        table = table[:, : 1 + len(_COLUMNS)].copy()
    if fname:
        _append(fname, table, atomic)
    return table


def calc_model_devi_f(
    fs: ArrayLike,
    real_f: ArrayLike | None = None,
    relative: float | None = None,
    atomic: bool = False,
) -> tuple[Floats, ...]:
    """The max, min and mean over the atoms of each frame, and with `atomic` every atom's value.

    The forces `fs` are (nmodels, nframes, natoms, 3). The rest is as for `calc_model_devi`.
    """
    spread, centre = _scatter(fs, real_f)
    sizes = np.linalg.norm(spread, axis=-1)
    if relative is not None:
        sizes /= np.linalg.norm(centre, axis=-1) + relative
    return (sizes.max(-1), sizes.min(-1), sizes.mean(-1), sizes)[: 4 if atomic else 3]


def calc_model_devi_v(
    vs: ArrayLike, real_v: ArrayLike | None = None, relative: float | None = None
) -> tuple[Floats, Floats, Floats]:
    """The max, min and RMS over the components of the virials, which are (nmodels, nframes, 9)."""
    spread, centre = _scatter(vs, real_v)
    if relative is not None:
        spread /= np.linalg.norm(centre, axis=-1, keepdims=True) + relative
    return spread.max(-1), spread.min(-1), np.sqrt(np.mean(spread**2, axis=-1))


def calc_model_devi_e(es: ArrayLike, real_e: ArrayLike | None = None) -> Floats:
    """The deviation of each frame's energies, which are (nmodels, nframes, 1)."""
    return _scatter(es, real_e)[0].squeeze(-1)


def _scatter(values: ArrayLike, labels: ArrayLike | None) -> tuple[Floats, Floats]:
    """The models' RMS distance from a centre, and that centre: the labels, or else their mean."""
    found = np.asarray(values, float)
    centre = found.mean(0) if labels is None else np.asarray(labels, float)
    return np.sqrt(np.mean((found - centre) ** 2, axis=0)), centre


def _in_types_of(model: DeepPot, types: NDArray[np.int32], names: list[str]) -> NDArray[np.int32]:
    own_names = model.get_type_map()
    if not names or not own_names or own_names == names:
        return types
    return match_types(types, names, types_by_name(own_names), model.model_file)


def _as_rows(energy: Floats, force: Floats, virial: Floats) -> Floats:
    return np.hstack([energy, virial, force.reshape(len(force), 3 * force.shape[1])])


def _label_rows(labels: Mapping[str, ArrayLike], types: NDArray[np.int32]) -> Floats:
    def label(key: str, *shape: int) -> Floats:
        if key not in labels:
            raise Error(f'real_data needs "{key}", of the shape {(len(types), *shape)}')
        return with_shape(f'real_data["{key}"]', labels[key], (len(types), *shape))

    atoms = np.count_nonzero(types >= 0, axis=1)[:, None]
    virial = label("virial", 3, 3).reshape(-1, 9)
    return _as_rows(label("energy", 1) * atoms, label("force", types.shape[1], 3), virial * atoms)


def _append(path: str | PathLike[str], table: Floats, atomic: bool) -> None:
    names = "".join(f"{name:<19}" for name in _COLUMNS + ["atm_devi_f(N)"] * atomic)
    lines = ["# ", f"# {'step':<10}{names}"]
    lines += [f"{int(row[0]):12d}" + "".join(f"{x:19.6e}" for x in row[1:]) for row in table]
    _native.append_table(path, "\n".join(lines) + "\n")
