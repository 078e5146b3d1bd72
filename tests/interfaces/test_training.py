"""`train` from scratch: what it learns, what it reads and what it writes."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT
from training import Run, changed, write_system

SMALL = {"rcut": 4.0, "neuron": [4, 8]}
AXES = SMALL | {"axis_neuron": 2}
ATTEN = AXES | {"attn": 6, "attn_layer": 1}
MODELS = {
    "se_e2_a": {},
    "se_e2_r": {"model__descriptor": SMALL | {"type": "se_e2_r", "resnet_dt": True}},
    "se_e3": {"model__descriptor": SMALL | {"type": "se_at"}},
    "typed": {"model__type_embedding": {"neuron": [3]}},
    "se_atten": {"model__descriptor": ATTEN | {"type": "se_atten"}},
    "se_atten_v2": {"model__descriptor": ATTEN | {"type": "se_atten_v2"}},
    "attention-free": {"model__descriptor": AXES | {"type": "se_atten_v2", "attn_layer": 0}},
    "hybrid": {
        "model__descriptor": {
            "type": "hybrid",
            "list": [AXES | {"type": "se_a"}, SMALL | {"type": "se_e3", "rcut": 3.3}],
        }
    },
    "options": {
        "model__descriptor__exclude_types": [[1, 1]],
        "model__descriptor__env_protection": 0.1,
        "model__fitting_net__atom_ener": [None, -1.0],
        "model__fitting_net__precision": "float64",
        "loss": {"start_pref_v": 1, "limit_pref_v": 1, "start_pref_ae": 1, "limit_pref_ae": 1},
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_each_model_learns_and_its_frozen_form_is_the_one_last_validated(work, name):
    validation = {"systems": "../data", "batch_size": 6}
    job = Run(
        work / "a", training__numb_steps=400, training__validation_data=validation, **MODELS[name]
    )
    curve = job.train().curve()
    assert curve["rmse_f_val"][-1] < 0.7 * curve["rmse_f_val"][0]
    job.call("freeze")
    job.call("compress")
    for model in ("frozen_model.dps", "frozen_model_compressed.dps"):
        assert job.errors(model)["force"]["rmse"] == pytest.approx(
            curve["rmse_f_val"][-1], rel=0.006
        )


def test_the_example(tmp_path):
    shutil.copytree(ROOT / "examples/copper", tmp_path / "copper")
    job = Run(tmp_path / "copper")
    shutil.copy(ROOT / "examples/copper/input.json", job.folder)
    assert job.train().errors(system="data")["force"]["rmse"] < 0.05


def test_what_a_run_writes(work):
    job = Run(
        work / "a",
        training__numb_steps=43,
        training__save_freq=7,
        training__max_ckpt_keep=2,
        training__validation_data={"systems": "../data"},
        loss={"start_pref_v": 1, "limit_pref_v": 1},
    ).train()
    assert sorted(path.name for path in job.folder.iterdir()) == [
        "checkpoint",
        "input.json",
        "lcurve.out",
        "model.ckpt-42.dps",
        "model.ckpt-43.dps",
        "model.ckpt.dps",
        "out.json",
    ]
    pairs = [f"rmse{part}_{side}" for part in ("", "_e", "_f", "_v") for side in ("val", "trn")]
    assert list(job.curve().dtype.names) == ["step", *pairs, "lr"]
    assert list(job.curve()["step"]) == [0, 10, 20, 30, 40, 43]
    assert "ms per step, 0 s left" in job.output and "1 rank on 1 node" in job.output
    most = json.loads(job.call("neighbor-stat", "-s", "../data", "-r", 4, "--json"))[
        "max_nbor_size"
    ]
    sel = json.loads((job / "out.json").read_text())["model"]["descriptor"]["sel"]
    assert sel == [-(-int(1.1 * count) // 4) * 4 for count in most]

    again = Run(work / "b")
    shutil.copy(job / "out.json", again / "input.json")
    assert not changed(job.tensors(), again.train().tensors())


def test_yaml_and_the_keys_of_dpgen(work):
    write_system(work / "more", seed=10)
    job = Run(work / "a")
    (job / "input.yaml").write_text(
        """
        model:
          descriptor: {type: se_a, sel: auto, rcut: 4, neuron: [4], seed: 4294967295, _comment: x}
          fitting_net: {n_neuron: [4]}
        learning_rate: {start_lr: 1e-3}
        training:
          stop_batch: 2
          training_data:
            systems: [../data, ../more]
            batch_size: [1, 2]
            auto_prob: "prob_sys_size; 0:1:0.9; 1:2:0.1"
        """
    )
    output = job.call("train", "input.yaml")
    assert "batch size 1, probability 0.9" in output and "batch size 2, probability 0.1" in output


def test_trainable_flags(work):
    flags = {
        "model__descriptor__trainable": False,
        "model__fitting_net__trainable": [True, False, True],
    }
    start = Run(work / "a", training__numb_steps=0, **flags).train().tensors()
    moved = changed(start, Run(work / "b", **flags).train().tensors())
    layers = {
        name.rsplit(".", 1)[0] for name in moved if not name.startswith(("training.", "energy."))
    }
    assert layers == {f"fitting.{type}.layer.{layer}" for type in (0, 1) for layer in (0, 2)}


def test_parameters_and_a_short_range_table(work):
    random = np.random.default_rng(1)
    write_system(work / "hot", fparam=300 + random.random(6))
    np.save(work / "hot/set.000/aparam.npy", random.random((1, 6 * 32)))
    r = np.linspace(0, 3, 31)
    np.savetxt(work / "table", np.column_stack([r, *[(3 - r) ** 3] * 3]))
    changes = {"model__use_srtab": "../table", "model__sw_rmin": 1.0, "model__sw_rmax": 2.9}
    changes |= {"model__fitting_net__numb_fparam": 1, "model__fitting_net__numb_aparam": 2}
    assert "../data: the model needs fparam" in Run(work / "a", **changes).refusal()
    data = {"systems": "../hot", "batch_size": 6}
    bare = Run(work / "b", training__training_data=data, model__srtab_add_bias=False, **changes)
    assert not bare.train().tensors()["short_range.bias"].any()
    job = Run(work / "a", training__training_data=data, **changes).train()
    assert job.tensors()["fparam.mean"] == pytest.approx(300.5, abs=0.5)
    found = job.errors(system="../hot")["force"]["rmse"]
    assert found == pytest.approx(job.curve()["rmse_f_trn"][-1], rel=0.006)


def test_types_go_by_name(work):
    write_system(work / "swapped", names=("Ag", "Au", "Cu"))
    write_system(work / "silver", names=("Ag",), only=1)
    write_system(work / "silver-of-two", only=1)
    write_system(work / "gold", names=("Au", "Ag"))

    def job(*systems):
        return Run(work / "a", training__training_data__systems=[f"../{name}" for name in systems])

    expected = job("data", "silver-of-two").train().tensors()
    assert not changed(expected, job("swapped", "silver").train().tensors())
    assert "../gold" in job("gold").refusal() and "Au" in job("gold").refusal()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model__descriptor__rcut_smht": 1}, 'did you mean "rcut_smth"?'),
        ({"model__descriptor__rcut": None}, "model.descriptor.rcut is null"),
        ({"learning_rat": {}}, 'did you mean "learning_rate"?'),
        ({"model__descriptor__type": "dpa2"}, 'model.descriptor.type "dpa2" is not supported'),
        ({"model__fitting_net__type": "population"}, '"population" is not supported'),
        ({"loss__start_pref_h": 1}, "loss.start_pref_h is 1, and only 0 is supported"),
        ({"training__mixed_precision": {"a": 1}}, 'training.mixed_precision: the key "a"'),
        ({"training__numb_steps": None}, "training.numb_steps is missing"),
        ({"training__numb_steps": -1}, "training.numb_steps is -1, expected"),
        ({"model__descriptor__sel": [4]}, "model.descriptor.sel has 1 entries for 2 types"),
        ({"model__fitting_net__neuron": [60000] * 3}, "limit"),
        ({"training__training_data__batch_size": [1, 1]}, "batch_size has 2 entries for 1 systems"),
        ({"training__training_data__sys_probs": [0.5]}, "sys_probs add up to 0.5"),
    ],
)
def test_bad_input_names_the_file_and_the_key(work, changes, message):
    job = Run(work / "a", **changes)
    last = job.refusal().splitlines()[-1]
    assert last.startswith("dpsinter: input.json: ") and message in last
    assert [path.name for path in job.folder.iterdir()] == ["input.json"]


def test_data_without_labels_is_refused(work):
    write_system(work / "bare", energy=None, force=None)
    job = Run(work / "a", training__training_data__systems="../bare")
    assert "../bare: it has none of the labels" in job.refusal()
    write_system(work / "some", virial=None)
    job = Run(work / "a", training__training_data__systems="../some", loss={"start_pref_v": 1})
    assert "a term for virials, but the training data has none" in job.train().output


def test_the_bias_follows_the_probabilities(work):
    write_system(work / "unused", shift=5.0)
    data = {"systems": ["../data", "../unused"], "sys_probs": [1, 0]}
    assert Run(work / "a", training__training_data=data).train().errors()["energy"]["rmse"] < 0.1


def test_default_fparam_stands_in_for_missing_values_and_stays_in_the_model(work):
    write_system(work / "given", fparam=np.full(6, 0.25))
    fparam = {"model__fitting_net__numb_fparam": 1}
    given = Run(work / "a", training__training_data__systems="../given", **fparam).train()
    job = Run(work / "b", model__fitting_net__default_fparam=[0.25], **fparam).train()
    assert not changed(given.tensors(), job.tensors())
    assert job.errors() == given.errors(system="../given")
    job = Run(work / "c", model__fitting_net__default_fparam=[0.25], **fparam)
    assert job.train("--finetune", "../a").errors() == job.errors(system="../given")
    assert "numb_fparam values" in Run(work / "d", model__fitting_net__default_fparam=[1]).refusal()
