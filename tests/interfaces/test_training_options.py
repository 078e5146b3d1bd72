"""The optimisers, the repulsion term, the average of the weights, and a preset bias."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import alloy
from training import Run, changed

from dpsinter import DeepPot

AVERAGED = {"training__enable_ema": True, "training__ema_decay": 0.75, "training__save_freq": 10}
ATTEN = {"type": "se_atten_v2", "rcut": 4.0, "neuron": [4, 8], "axis_neuron": 2, "attn": 4}
MUON = {"optimizer": {"type": "HybridMuon"}}
# The descriptor has more entries than this, so its side of the first layer is cut short.
SOAP = {"optimizer": {"type": "SOAP", "max_rank": 12}}
REPELLING = {"loss__start_pref_rep": 100, "loss__limit_pref_rep": 100}


def weights_of(tensors):
    return {name: values for name, values in tensors.items() if name.endswith(".weight")}


@pytest.mark.parametrize("optimizer", [MUON, SOAP])
@pytest.mark.parametrize("ranks", [1, 2])
def test_an_optimiser_learns_and_restarts_exactly_with_its_average(work, optimizer, ranks):
    job = Run(work / "a", model__descriptor=ATTEN, **optimizer, **AVERAGED).train(ranks=ranks)
    whole = job.tensors(), job.tensors("model_ema.ckpt.dps")
    start = Run(work / "b", model__descriptor=ATTEN, training__numb_steps=0).train()
    assert job.errors()["force"]["rmse"] < 0.9 * start.errors()["force"]["rmse"]
    job.train("--restart", "model.ckpt-20.dps", ranks=ranks)
    assert not changed(whole[0], job.tensors())
    assert not changed(whole[1], job.tensors("model_ema.ckpt.dps"))


def test_soap_needs_fewer_steps_than_adam(work):
    def error_of(name, steps, **changes):
        job = Run(work / name, training__numb_steps=steps, **changes).train()
        return job.errors()["force"]["rmse"]

    assert error_of("soap", 600, optimizer={"type": "SOAP"}) < error_of("adam", 1200)


@pytest.mark.parametrize("optimizer", [MUON, SOAP])
def test_another_optimiser_does_not_take_the_moments(work, optimizer):
    first = Run(work / "a", **optimizer).train()
    assert any(".optimizer." in name for name in first.tensors())
    job = Run(work / "a", training__numb_steps=50).train("--restart", "model.ckpt")
    assert "of another optimiser" in job.output
    assert not any(".optimizer." in name for name in job.tensors())


def repulsions(model):
    """The forces between the first atom of unseen frames and its nearest, pushed to 2 Å."""
    found = []
    for seed in range(20, 30):
        cell = alloy((2, 2, 1), seed)
        offsets = cell.positions[1:] - cell.positions[0]
        other = np.linalg.norm(offsets, axis=1).argmin()
        distance = np.linalg.norm(offsets[other])
        motion = np.zeros_like(cell.positions)
        motion[[0, other + 1]] = np.outer([-0.5, 0.5], offsets[other] / distance)
        positions = cell.positions + (2 - distance) * motion
        forces = DeepPot(model).eval(positions.reshape(1, -1), cell.cell.ravel(), cell.types)[1]
        found.append(np.sum(forces[0] * motion))
    return np.array(found)


def test_the_repulsion_term_keeps_close_pairs_apart(work):
    """The labels are turned round, so that the data has every close pair attract."""
    for name in ("energy", "force"):
        path = work / f"data/set.000/{name}.npy"
        np.save(path, -np.load(path))
    changes = SOAP | {"training__numb_steps": 800, "model__descriptor__sel": [20, 20]}
    plain = Run(work / "a", **changes).train()
    job = Run(work / "b", **changes, **REPELLING).train()
    assert repulsions(plain / "model.ckpt.dps").max() < 0 < repulsions(job / "model.ckpt.dps").min()


def test_the_repulsion_term_holds_a_bond_together(work):
    """The data has molecules of 0.95 to 1.05 Å, whose atoms push each other apart."""
    box = np.diag([9.0, 9, 9]).ravel()

    def molecules(lengths):
        return np.array([[0, 0, 0, length, 0, 0] for length in lengths])

    lengths = np.linspace(0.95, 1.05, 6)
    labels = {"box": np.tile(box, (6, 1)), "coord": molecules(lengths), "energy": -0.1 * lengths}
    labels["force"] = np.tile([-0.1, 0, 0, 0.1, 0, 0], (6, 1))
    (work / "bonds/set.000").mkdir(parents=True)
    (work / "bonds/type.raw").write_text("0 1")
    for name, array in labels.items():
        np.save(work / f"bonds/set.000/{name}.npy", array)

    def outward_force(name, **more):
        changes = {"training__numb_steps": 800, "training__training_data__systems": ["../bonds"]}
        changes |= {"loss__start_pref_f": 5, "loss__limit_pref_f": 5}
        job = Run(work / name, **SOAP, **changes, **more).train()
        return DeepPot(job / "model.ckpt.dps").eval(molecules([1.3]), box, [0, 1])[1][0, 1, 0]

    assert outward_force("b", **REPELLING) < 0 < outward_force("a")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_run_with_the_repulsion_term_restarts_exactly(work, ranks):
    job = Run(work / "a", training__save_freq=20, **REPELLING).train(ranks=ranks)
    whole = job.tensors()
    assert changed(whole, Run(work / "b").train(ranks=ranks).tensors())
    job.train("--restart", "model.ckpt-20.dps", "--data-memory", "0", ranks=ranks)
    assert not changed(whole, job.tensors())


def test_the_average_follows_the_weights_and_has_its_own_files(work):
    changes = AVERAGED | {"training__save_freq": 1, "training__ema_ckpt_keep": 2}
    job = Run(work / "a", **changes).train()
    before, after = (job.tensors(f"model_ema.ckpt-{step}.dps") for step in (39, 40))
    live = job.tensors()
    assert changed(weights_of(after), {name: live[name] for name in weights_of(after)})
    for name, found in weights_of(after).items():
        np.testing.assert_allclose(found, 0.75 * before[name] + 0.25 * live[name], atol=1e-6)
    assert len(list(job.folder.glob("model_ema.ckpt-*"))) == 2
    assert (job / "checkpoint").read_text() == "model.ckpt-40.dps\n"
    job.train()
    assert (job / "earlier_run.1/model_ema.ckpt-39.dps").exists()


def test_a_preset_bias_stays_through_both_fits(work):
    job = Run(work / "a", model__preset_out_bias={"energy": [None, -2.5]}).train()
    fits = [line.split() for line in job.output.splitlines() if "fitted the energy bias" in line]
    assert [words[-2] for words in fits] == ["-2.500000"] * 2
    assert job.errors()["energy"]["rmse"] < 0.5


def test_mixed_precision_is_a_permission(work):
    job = Run(work / "a", training__mixed_precision={"compute_prec": "bfloat16"}).train()
    exact = Run(work / "b").train()
    assert job.errors()["force"]["rmse"] == pytest.approx(exact.errors()["force"]["rmse"], rel=0.02)
    is_narrow = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    assert bool(changed(job.tensors(), exact.tensors())) == is_narrow
    assert "mixed_precision" in json.loads((job / "out.json").read_text())["training"]
