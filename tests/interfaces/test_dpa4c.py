"""Training DPA-4C, and what it is refused by."""

import json

import numpy as np
import pytest
from support import MODELS, alloy
from training import Run, changed, write_system

from dpsinter import DeepPot

CHECKPOINT = MODELS.parent / "dpa4c/plain/model.pt"
DESCRIPTOR = {"type": "dpa4c", "rcut": 4.0, "channels": 8, "n_radial": 6, "radial_modes": 2}
MODEL = {"model__descriptor": DESCRIPTOR, "model__fitting_net": {"neuron": [32, 32]}}


@pytest.mark.parametrize(("optimizer", "ranks"), [("HybridMuon", 1), ("SOAP", 2)])
def test_it_learns_and_restarts_exactly(work, optimizer, ranks):
    changes = MODEL | {"optimizer": {"type": optimizer}, "training__save_freq": 100}
    job = Run(work / "a", training__numb_steps=200, **changes).train(ranks=ranks)
    start = Run(work / "b", training__numb_steps=0, **changes).train()
    assert job.errors()["force"]["rmse"] < 0.5 * start.errors()["force"]["rmse"]
    assert "sel" not in json.loads((job / "out.json").read_text())["model"]["descriptor"]
    whole = job.tensors()
    job.train("--restart", "model.ckpt-100.dps", ranks=ranks)
    assert not changed(whole, job.tensors())


def test_a_fine_tune_of_a_checkpoint_of_deepmd_kit_adds_an_element(work):
    write_system(work / "gold", names=("Cu", "Au"))
    data = {"training__training_data": {"systems": ["../gold"]}, "model__type_map": ["Cu", "Au"]}
    flags = ("--finetune", CHECKPOINT)
    errors = [
        Run(work / f"{steps}", model__descriptor={}, training__numb_steps=steps, **data)
        .train(*flags)
        .errors(system="../gold")["force"]["rmse"]
        for steps in (0, 200)
    ]
    assert errors[1] < 0.7 * errors[0]


def test_other_sizes_than_the_model_has_are_refused(work):
    refusal = Run(work / "a", **MODEL).refusal("--init-model", CHECKPOINT)
    assert "radial_modes is 2, but the model's is 0" in refusal
    refusal = Run(work / "b", model__descriptor=DESCRIPTOR | {"channels": 12}).refusal()
    assert "model.descriptor: channels is 12, expected 8, 16, 32, 64 or 128" in refusal


def test_only_the_elements_that_are_present_count(work):
    from ase.data import chemical_symbols

    names = chemical_symbols[1:119]
    job = Run(work / "a", model__type_map=names, **MODEL).train()
    job.call("compress", "-i", "model.ckpt.dps", "-o", "two.dps", "--type-map", "Cu", "Ag")
    cell = alloy()
    inputs = cell.positions.reshape(1, -1), cell.cell.ravel()
    types = np.array([names.index("Cu"), names.index("Ag")])[cell.types]
    expected = DeepPot(job / "model.ckpt.dps").eval(*inputs, types)[1]
    np.testing.assert_allclose(
        DeepPot(job / "two.dps").eval(*inputs, cell.types)[1], expected, atol=1e-6
    )


def test_what_cannot_run_it_says_so(work):
    job = Run(work / "a")
    assert "dpa4c cannot be exported" in job.call(
        "export", "-m", CHECKPOINT, "-o", "a.onnx", check=False
    )
