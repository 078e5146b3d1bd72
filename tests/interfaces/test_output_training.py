"""Training models of other outputs than a short-range energy, and of several at once."""

import json

import numpy as np
import pytest
from outputs import DIPOLE, DPLR, ELEMENTS, HEADS, MULTI_TASK, ternary, write_frames
from support import ROOT, close
from training import Run, script

import dpsinter
from dpsinter.infer import DeepDipole, DeepEval, DeepPot

TENSOR = {"type": "tensor", "pref": 1, "pref_atomic": 1}
DIPOLE_NET = {"type": "dipole", "neuron": [8, 8], "sel_type": [0, 2]}
MODIFIER = {"type": "dipole_charge", "model_name": str(DIPOLE), "ewald_h": 0.9}
MODIFIER |= {"model_charge_map": [-4, -5], "sys_charge_map": [3, 1, 5]}


def values_of(model, name):
    def label(*inputs):
        found = DeepEval(model).eval(*inputs, atomic=True)
        total, atomic = found if isinstance(found, tuple) else (found.sum(axis=1), found)
        return {name: total, f"atomic_{name}": atomic}

    return label


def energies_of(model):
    return lambda *inputs: dict(
        zip(("energy", "force"), DeepPot(model).eval(*inputs), strict=False)
    )


def new_run(folder, fitting, loss, **changes):
    changes = {"model__type_map": ELEMENTS, "training__numb_steps": 600} | changes
    return Run(folder, model__fitting_net={"neuron": [8, 8]} | fitting, loss=loss, **changes)


@pytest.mark.parametrize(
    ("source", "name", "fitting", "loss", "column"),
    [
        ("dipole/model.pb", "dipole", DIPOLE_NET, TENSOR, "rmse_lc_trn"),
        (
            "polar/model.pb",
            "polarizability",
            {"type": "polar", "pol_type": [0, 2], "fit_diag": False},
            TENSOR,
            "rmse_gl_trn",
        ),
        ("dos/model.pb", "dos", {"type": "dos", "numb_dos": 4}, {"type": "dos"}, "rmse_ados_trn"),
        (
            "torch-property/model.pt",
            "gap",
            {"type": "property", "property_name": "gap", "task_dim": 2, "intensive": True},
            {"type": "property"},
            "mae_trn",
        ),
    ],
)
def test_each_output_learns_its_labels(tmp_path, source, name, fitting, loss, column):
    write_frames(tmp_path / "data", 6, values_of(HEADS / source, name))
    first = new_run(tmp_path / "first", fitting, loss, training__numb_steps=0).train()
    trained = new_run(tmp_path / "run", fitting, loss).train()
    assert column in trained.curve().dtype.names
    trained.call("freeze", "-o", "frozen.dps")
    assert trained.errors("frozen.dps")["values"]["rmse"] < 0.6 * first.errors()["values"]["rmse"]


def test_a_restart_and_streamed_labels_give_the_same_bits(tmp_path):
    write_frames(tmp_path / "data", 6, values_of(DIPOLE, "dipole"))
    changes = {"training__numb_steps": 20, "training__save_freq": 10}
    whole = new_run(tmp_path / "whole", DIPOLE_NET, TENSOR, **changes).train()
    again = new_run(tmp_path / "again", DIPOLE_NET, TENSOR, **changes)
    again.train("--restart", whole / "model.ckpt-10.dps", "--data-memory", 0)
    for name, array in whole.tensors().items():
        assert np.array_equal(array, again.tensors()[name]), name


def test_missing_labels_and_a_model_of_another_kind_are_named(tmp_path):
    write_frames(tmp_path / "data", 2, energies_of(DPLR))
    assert "take atomic_dipole.npy" in new_run(tmp_path / "run", DIPOLE_NET, TENSOR).refusal()
    assert "it gives a dipole" in new_run(tmp_path / "run", {}, {}).refusal("--init-model", DIPOLE)


def test_a_fine_tune_takes_a_head_or_only_the_descriptor(tmp_path):
    write_frames(tmp_path / "data", 4, values_of(DIPOLE, "dipole"))
    run = new_run(tmp_path / "run", {"type": "dipole"}, TENSOR, training__numb_steps=0)
    flags = ["--finetune", MULTI_TASK, "--use-pretrain-script"]
    assert 'the heads "alloy", "wannier"' in run.refusal(*flags)
    frame = ternary()
    inputs = frame.positions, frame.cell, frame.types
    run.train(*flags, "--model-branch", "wannier")
    expected = DeepDipole(MULTI_TASK, head="wannier").eval(*inputs)
    close(DeepDipole(run / "model.ckpt.dps").eval(*inputs), expected, 1e-4)
    assert "starts at random" in run.train(*flags, "--head", "alloy").output
    expected = DeepPot(MULTI_TASK, head="alloy").eval_descriptor(*inputs)
    close(DeepDipole(run / "model.ckpt.dps").eval_descriptor(*inputs), expected, 1e-4)


def test_dplr_learns_what_its_long_range_part_leaves(tmp_path):
    write_frames(tmp_path / "data", 4, energies_of(DPLR))
    run = new_run(tmp_path / "run", {}, {}, model__modifier=MODIFIER).train()
    run.call("freeze", "-o", "frozen.dps")
    forces = np.load(tmp_path / "data/set.000/force.npy")
    assert run.errors("frozen.dps")["force"]["rmse"] < 0.1 * forces.std()
    assert run.errors("frozen.dps")["energy_per_atom"]["rmse"] < 0.05
    assert str(ROOT).encode() not in (run / "frozen.dps").read_bytes()


def multi_task_run(folder, **training):
    made = script()
    shared = {"names": ELEMENTS, "common": made["model"]["descriptor"]}
    start = {"type_map": "names", "descriptor": "common"}
    heads = {"alloy": start | {"fitting_net": {"neuron": [8]}}}
    heads["wannier"] = start | {"fitting_net": DIPOLE_NET}
    data = {name: {"training_data": {"systems": [f"../{name}"], "batch_size": 1}} for name in heads}
    made |= {"model": {"shared_dict": shared, "model_dict": heads}}
    made["loss_dict"] = {"alloy": made.pop("loss"), "wannier": TENSOR}
    made["training"] = {
        "data_dict": data,
        "numb_steps": 200,
        "save_freq": 100,
        "seed": 1,
    } | training
    run = Run(folder)
    (run / "input.json").write_text(json.dumps(made))
    return run


def test_the_average_of_a_rare_head_follows_the_shared_descriptor(tmp_path):
    write_frames(tmp_path / "alloy", 4, energies_of(DPLR))
    write_frames(tmp_path / "wannier", 4, values_of(DIPOLE, "dipole"))
    rare = {"alloy": 0.98, "wannier": 0.02}
    run = multi_task_run(tmp_path / "run", enable_ema=True, ema_decay=0.9, model_prob=rare).train()
    frame = ternary()
    inputs, chosen = (frame.positions, frame.cell, frame.types), frame.types != 1
    models = [DeepEval(run / "model_ema.ckpt.dps", head=head) for head in rare]
    close(*(model.eval_descriptor(*inputs)[0, chosen] for model in models), 1e-6)


@pytest.mark.parametrize("ranks", [1, 2])
def test_two_heads_train_one_descriptor_and_restart_exactly(tmp_path, ranks):
    write_frames(tmp_path / "alloy", 4, energies_of(DPLR))
    write_frames(tmp_path / "wannier", 4, values_of(DIPOLE, "dipole"))
    run = multi_task_run(tmp_path / "run").train(ranks=ranks)
    curve = run.curve()
    for column in ("rmse_f_trn_alloy", "rmse_lc_trn_wannier"):
        assert curve[column][-1] < 0.8 * curve[column][0]
    assert 'the heads "alloy", "wannier"' in run.call("freeze", check=False)
    frame, checkpoint = ternary(), run / "model.ckpt.dps"
    inputs = frame.positions, frame.cell, frame.types
    energy, dipole = (DeepEval(checkpoint, head=head) for head in ("alloy", "wannier"))
    chosen = frame.types != 1
    close(*(model.eval_descriptor(*inputs)[0, chosen] for model in (energy, dipole)), 1e-6)
    again = multi_task_run(tmp_path / "again")
    again.train("--restart", run / "model.ckpt-100.dps", ranks=ranks)
    assert np.array_equal(
        DeepEval(again / checkpoint.name, head="wannier").eval(*inputs), dipole.eval(*inputs)
    )


def test_a_stored_multi_task_checkpoint_still_restarts(tmp_path):
    write_frames(tmp_path / "alloy", 4, energies_of(DPLR))
    write_frames(tmp_path / "wannier", 4, values_of(DIPOLE, "dipole"))
    run = multi_task_run(tmp_path / "run")
    run.train("--restart", ROOT / "tests/fixtures/dps/version-2/multi-task.dps")
    assert "going on from step 100 of 200" in run.output
    assert (
        "no head of model.model_dict"
        in multi_task_run(tmp_path / "bad", model_prob={"a": 1}).refusal()
    )


def test_the_search_keeps_its_budget_wherever_the_atoms_are(tmp_path):
    data = write_frames(tmp_path / "data", 24, values_of(DIPOLE, "dipole"), (2, 2, 2))
    wide = {"model__descriptor__neuron": [16, 32, 64], "model__descriptor__axis_neuron": 16}
    net = DIPOLE_NET | {"neuron": [160, 160]}
    run = new_run(
        tmp_path / "run",
        net,
        TENSOR,
        training__numb_steps=20,
        learning_rate={"stop_lr": 1e-4},
        **wide,
    ).train()
    run.call("freeze")
    original, fast, budget = run / "frozen_model.dps", run / "fast.dps", 2e-3
    report = dpsinter.compress(original, fast, data=data, max_error=budget, report=run / "r.html")
    assert report["passed"] and "Every check passed" in (run / "r.html").read_text()
    model = DeepDipole(fast)
    assert model.has_guard()
    frame = ternary((2, 2, 2), 99)
    for stretch, cell in [(1, frame.cell), (0.85, 0.85 * frame.cell), (1.1, None)]:
        inputs = stretch * frame.positions, cell, frame.types
        error = (model.eval(*inputs) - DeepDipole(original).eval(*inputs))[0, frame.types != 1]
        assert np.sqrt(np.mean(error**2)) < 1.5 * budget
    assert 0 < model.get_share_on_original() < 0.9
    assert "FAILED" not in run.call("verify", original, fast, "--data", data)
    assert "FAILED" in run.call(
        "verify", original, fast, "--data", data, "--max-error", 1e-9, check=False
    )
