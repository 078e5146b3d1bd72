"""Recipes, algorithms and teachers from Python."""

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.neighborlist import neighbor_list
from support import COPPER

import dpsinter
from dpsinter.algorithms import Callback
from dpsinter.calculator import DP

DATA = COPPER.with_name("data")
WEIGHT = "fitting.0.layer.1.weight"


class Peek(dpsinter.Algorithm):
    def apply(self, model, calibration):
        self.arrays, self.frames = dict(model), calibration
        return model


def arrays_of(path):
    peek = Peek()
    with pytest.warns(UserWarning, match="changed nothing"):
        dpsinter.compress(path, path.with_name("peeked.dps"), recipe=[peek])
    return peek.arrays


class Halve(dpsinter.Algorithm):
    def apply(self, model, calibration):
        self.frames = calibration
        model["energy.out_scale"] = model["energy.out_scale"] / 2
        return model


def test_an_algorithm_of_ones_own_composes_with_ours(tmp_path):
    halve = Halve()
    recipe = [{"name": "radial_rank", "rank": np.int64(16)}, halve, "half"]
    with pytest.raises(dpsinter.Error, match="is ruined.*allow_large_error=True"):
        dpsinter.compress(COPPER, tmp_path / "a.dps", data=DATA, recipe=recipe)
    assert not list(tmp_path.iterdir())
    report = dpsinter.compress(
        COPPER, tmp_path / "a.dps", data=DATA, recipe=recipe, allow_large_error=True
    )
    error = report["after"]["errors"]["force"]["rmse"]
    assert error == pytest.approx(report["rms_force"] / 2, rel=0.01)
    assert halve.frames[0].coords.shape == (len(halve.frames[0].atom_types), 3)


class Sparsify(dpsinter.Algorithm, Callback):
    """Holds a row at zero, and pulls the rest towards it."""

    def __init__(self, pull):
        self.pull, self.steps = pull, []

    def apply(self, model, calibration):
        return model

    def loss(self, loss):
        loss.virial = 0
        loss.penalties.append(lambda weights: {WEIGHT: self.pull * np.sign(weights[WEIGHT])})

    def callbacks(self):
        return [self]

    def on_step(self, weights, step, steps):
        self.lent = weights
        self.steps.append((step, steps))
        weights[WEIGHT] = np.vstack([0 * weights[WEIGHT][:1], weights[WEIGHT][1:]])

    def state(self):
        return {"steps": np.array([len(self.steps)])}

    def convert(self, model, checkpoint, target):
        self.converted = checkpoint["steps"][0], target
        return model


def test_loss_callbacks_and_convert_take_part_in_training(tmp_path):
    sizes = []
    for pull in (0, 1e6):
        own = Sparsify(pull)
        recipe = {"algorithms": [own], "training": {"steps": 20}, "target": "fake-quant"}
        dpsinter.compress(
            COPPER, tmp_path / "a.dps", data=DATA, recipe=recipe, allow_large_error=True
        )
        weight = arrays_of(tmp_path / "a.dps")[WEIGHT]
        assert not weight[0].any()
        sizes.append(np.abs(weight).mean())
    assert sizes[1] < sizes[0] - 0.005
    assert own.steps == [(step, 20) for step in range(1, 21)]
    assert own.converted == (20, "fake-quant")
    with pytest.raises(dpsinter.Error, match="only in the call"):
        own.lent[WEIGHT]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda model: None, TypeError, "must return the model"),
        (lambda model: model["nothing"], KeyError, "nothing"),
        (lambda model: model[WEIGHT].fill(0), ValueError, "read-only"),
        (lambda model: model.__setitem__(WEIGHT, [1.0]) or model, dpsinter.Error, "python:Bad"),
    ],
)
def test_a_faulty_algorithm_writes_nothing(tmp_path, change, error, message):
    class Bad(dpsinter.Algorithm):
        def apply(self, model, calibration):
            return change(model)

    with pytest.raises(error, match=message):
        dpsinter.compress(COPPER, tmp_path / "a.dps", recipe=[Bad()])
    assert not list(tmp_path.iterdir())


def test_a_search_that_finds_nothing_raises(tmp_path):
    with pytest.raises(dpsinter.Error, match="nothing fits"):
        dpsinter.compress(
            COPPER, tmp_path / "a.dps", data=DATA, max_force_error=0.01, max_energy_error=1e-25
        )


def test_a_checkpoint_is_refused_for_an_algorithm_of_ones_own(tmp_path):
    with pytest.raises(dpsinter.Error, match="written in Python"):
        dpsinter.compress(
            COPPER, tmp_path / "a.dps", data=DATA, recipe=[Sparsify(0)], checkpoint=tmp_path / "run"
        )


class NotesDistances(DP):
    """Notes the shortest distance in each periodic frame that it labels, and counts dimers."""

    def __init__(self):
        super().__init__(model=COPPER)
        self.shortest, self.dimers = [], 0

    def calculate(self, atoms, *args, **kwargs):
        if len(atoms) == 2:
            self.dimers += 1
        else:
            self.shortest.append(neighbor_list("d", atoms, 3.0).min())
        super().calculate(atoms, *args, **kwargs)


def test_a_calculator_labels_squeezed_frames_and_dimers(tmp_path):
    frames = [bulk("Cu", cubic=True) * (2, 2, 2) for _ in range(20)]
    for seed, atoms in enumerate(frames):
        atoms.rattle(0.03, seed)
    teacher = NotesDistances()
    options = {"steps": 5, "threads": 1, "allow_large_error": True, "checkpoint": tmp_path / "run"}
    dpsinter.distil(teacher, frames, tmp_path / "a.dps", **options)
    assert teacher.dimers == 96
    assert min(teacher.shortest) < 0.9 * min(neighbor_list("d", a, 3.0).min() for a in frames)
    assert (tmp_path / "run").exists()


def test_any_calculator_can_teach(tmp_path):
    frames = [bulk("Cu", cubic=True) * (2, 2, 1) for _ in range(41)]
    for seed, atoms in enumerate(frames):
        atoms.rattle(0.08, seed)
    student = {
        "descriptor": {"type": "se_e2_a", "sel": [60], "rcut": 4.8, "neuron": [8, 16]},
        "fitting_net": {"neuron": [16, 16]},
    }
    output = tmp_path / "emt.dps"
    with pytest.raises(dpsinter.Error, match="is ruined.*allow_large_error=True"):
        dpsinter.distil(EMT(), frames[1:], output, student=student, steps=1, threads=1)
    assert not output.exists()
    report = dpsinter.distil(EMT(), frames[1:], output, student=student, steps=600, threads=1)
    atoms = frames[0]
    expected, found = EMT().get_forces(atoms), DP(model=output).get_forces(atoms)
    assert np.std(found - expected) < 0.15 * np.std(expected)
    assert report["errors"]["force"]["rmse"] < 0.15 * np.std(expected)
    assert report["errors"]["energy_per_atom"]["rmse"] < 0.01
