"""The keys of `train`'s input, and the files beside the frames, that decide what a run does."""

import json
import shutil

import numpy as np
import pytest
from support import PLAIN
from training import Run, changed, script, write_system

ATTEN = {"type": "se_atten_v2", "rcut": 4.0, "neuron": [4, 8], "axis_neuron": 2, "attn_layer": 0}


def resolved(job):
    return json.loads((job / "out.json").read_text())


def under(backend, job, *flags, check=True):
    return job.call(backend, "train", "input.json", *flags, check=check)


def predictions(job, model="model.ckpt", system="../data"):
    """The energy of each frame, and the force on each atom."""
    job.call("test", "-m", model, "-s", system, "-d", "out", "--engine", "reference")
    return np.loadtxt(job / "out.e.out")[:, 1], np.loadtxt(job / "out.f.out")[:, 3:]


def edit(path, index, value):
    array = np.load(path)
    array[index] = value
    np.save(path, array)


@pytest.mark.parametrize(
    ("key", "epochs", "backend", "ranks", "steps"),
    [
        ("numb_epoch", 2, "--tf", 1, 2),  # Six frames hold one whole batch of four.
        ("num_epochs", 2, "--pt", 1, 4),  # PyTorch's back end also counts the short one.
        ("num_epoch", 2.5, "--tf", 1, 3),
        ("numb_epochs", 2, "--pt", 2, 2),
    ],
)
def test_epochs(work, key, epochs, backend, ranks, steps):
    changes = {f"training__{key}": epochs, "training__training_data__batch_size": 4}
    job = Run(work / "a", training__numb_steps=None, **changes)
    job.call(backend, "train", "input.json", ranks=ranks)
    assert job.curve()["step"][-1] == steps


def test_shares_of_a_run_in_epochs(work):
    training = {"training_data": {"systems": "../data", "batch_size": 1}, "numb_epoch": 2}
    training |= {"disp_freq": 1, "save_freq": 2, "ckpt_keep_ratio": 0.5, "warmup_ratio": 0.25}
    job = Run(work / "a", training=training).train()
    assert list(job.curve()["lr"][:4]) == [0, 3.3e-3, 6.7e-3, 1e-2]
    kept = {path.name for path in job.folder.glob("model.ckpt-*")}
    assert kept == {f"model.ckpt-{step}.dps" for step in (8, 10, 12)}


def test_ranks_scale_the_rate_only_as_the_back_end_does(work):
    def weights(name, backend, **changes):
        job = Run(work / name, training__numb_steps=3, **changes)
        job.call(backend, "train", "input.json", ranks=2)
        return job.tensors()

    plain = weights("a", "--tf", learning_rate__scale_by_worker="none")
    assert not changed(plain, weights("b", "--pt"))
    assert changed(plain, weights("c", "--tf"))


def test_keys_that_have_no_effect(work):
    idle = {
        "model__descriptor": ATTEN | {"attn": 0, "scaling_factor": 0.0, "lmax": 1},
        "model__fitting_net__layer_name": ["a", None, "b"],
        "model__fitting_net__dim_case_embd": 3,
        "model__fitting_net__use_aparam_as_mask": True,
        "model__fitting_net__rcond": -1.0,
        "model__fitting_net__precision": "float16",
        "model__finetune_head": "water",
        "loss__type": "ener_hess",
        "training__training_data__set_prefix": "other",
        "training__training_data__auto_prob": "prob_sys_size;0:9:1",
        "training__validation_data": {"systems": "../data", "numb_btch": 0, "set_prefix": "x"},
        "training__max_ckpt_keep": -1,
        "training__gradient_max_norm": 0.0,
        "training__opt_type": "Adam",
        "training__acc_freq": 2,
        "validating": {"full_validation": False, "validation_freq": 10},
    }
    plain = Run(work / "a", model__descriptor=dict(ATTEN)).train().tensors()
    assert not changed(plain, Run(work / "b", **idle).train().tensors())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training__numb_epoch": 1}, "numb_epoch cannot go with numb_steps"),
        ({"training__opt_type": "LKF"}, '"LKF" is not supported'),
        ({"model__preset_out_bias": {"energy": [1.0]}}, "one entry for each element"),
        ({"loss__start_pref_pf": 1}, "needs atom_pref.npy"),
        ({"training__warmup_steps": 1, "learning_rate__warmup_steps": 2}, "given twice"),
        ({"validating": {"full_validation": True}}, "save_best"),
        ({"loss__f_use_norm": True}, "f_use_norm goes only with"),
        ({"loss": {"start_pref_gf": 1, "numb_generalized_coord": 2}}, "needs drdq.npy"),
        ({"learning_rate": {"type": "wsd", "stop_lr": 0}}, "stop_lr is 0"),
        ({"model__descriptor": ATTEN | {"attn": 0, "attn_layer": 1}}, "attn is 0"),
        ({"model__fitting_net__layer_name": ["a", "a", None]}, "layer_name"),
        ({"training__training_data__rglob_patterns": ["none"]}, "matches no system"),
        ({"training__training_data__min_pair_dist": 3.5}, "leaves no frame"),
    ],
)
def test_keys_that_cannot_be_followed_are_refused(work, changes, message):
    assert message in Run(work / "a", **changes).refusal().splitlines()[-1]


def test_the_inputs_of_releases_0_and_1(work):
    rate = {"start_lr": 0.01, "decay_steps": 10, "decay_rate": 0.5}
    run = {"systems": ["../data"], "batch_size": 1, "stop_batch": 40, "seed": 1, "disp_freq": 10}
    model = script(model__descriptor__sel=[20, 20], model__descriptor__rcut_smth=4.0)["model"]
    model["descriptor"]["seed"] = model["fitting_net"]["seed"] = 1
    flat = {"use_smooth": True, "sel_a": [20, 20], "rcut": 4.0, "filter_neuron": [4, 8]}
    flat |= {"n_axis_neuron": 2, "n_neuron": [8, 8], "coord_norm": True, "set_prefix": "set"}
    expected = Run(work / "a", model=model, learning_rate__stop_lr=0.01 / 16).train()
    first = {"model": model, "learning_rate": rate | {"stop_lr": 0.005}, "training": run}
    for name, older in (("one", first), ("zero", flat | rate | run)):
        job = Run(work / name)
        (job / "input.json").write_text(json.dumps(older))
        assert job.train().curve().tolist() == expected.curve().tolist()
    (job / "input.json").write_text(json.dumps(older | {"coord_norm": False}))
    assert "coord_norm" in job.refusal()


def test_rglob_patterns(work):
    for name in ("hot/a.1", "hot/deep/a.2", "cold/a.3", "cold/b.4"):
        shutil.copytree(work / "data", work / "all" / name)
    data = {"systems": "../all", "rglob_patterns": ["hot/**/a.*", "b.[0-9]"]}
    output = Run(work / "a", training__training_data=data).train().output
    assert [name for name in ("a.1", "a.2", "a.3", "b.4") if name not in output] == ["a.3"]


def test_numb_copy_equals_data_with_those_copies(work):
    """The first set has no such file, and the frames with no copies have absurd labels."""
    for name in ("counted", "copied"):
        shutil.copytree(work / "data", work / name)
        shutil.copytree(work / "data/set.000", work / name / "set.001")
    copies = np.array([3, 0, 1, 0, 0, 2])
    for path in (work / "copied/set.001").iterdir():
        np.save(path, np.repeat(np.load(path), copies, axis=0))
    np.save(work / "counted/set.001/numb_copy.npy", copies)
    for label in ("energy", "force"):
        edit(work / f"counted/set.001/{label}.npy", copies == 0, 1e6)
    found, expected = (
        Run(work / f"{name}-run", training__training_data__systems=f"../{name}").train().tensors()
        for name in ("counted", "copied")
    )
    assert not changed(expected, found)


@pytest.mark.parametrize(
    ("copies", "message"),
    [
        ([1, 1], "numb_copy.npy: its shape is [2]"),
        ([1, 1, -1, 1, 1, 1], "numb_copy.npy: frame 2"),
        ([1, 0.5, 1, 1, 1, 1], "numb_copy.npy: frame 1"),
        ([1e12] * 6, "past the limit"),
        ([0] * 6, "leaves no frame"),
    ],
)
def test_a_bad_numb_copy(work, copies, message):
    np.save(work / "data/set.000/numb_copy.npy", copies)
    assert message in Run(work / "a").refusal()


def test_min_pair_dist_leaves_out_frames(work):
    shutil.copytree(work / "data", work / "close")
    coord = work / "close/set.000/coord.npy"
    edit(coord, np.s_[2, :3], np.load(coord)[2, 3:6])
    np.save(work / "data/set.000/numb_copy.npy", [1, 1, 0, 1, 1, 1])
    data = {"systems": "../close", "batch_size": 1, "min_pair_dist": 0.5}
    job = Run(work / "a", training__training_data=data).train()
    assert "leaves out 1 of its 6 frames" in job.output
    assert not changed(Run(work / "b").train().tensors(), job.tensors())


@pytest.mark.parametrize(
    ("label", "term"), [("virial", "v"), ("atom_ener", "ae"), ("energy", "e"), ("force", "f")]
)
def test_a_label_that_is_not_finite_matters_only_to_a_loss_that_uses_it(work, label, term):
    write_system(work / "without", **{label: None})
    edit(work / f"data/set.000/{label}.npy", np.s_[:, 0], np.nan)

    def job(name, system, weight):
        data = {"systems": f"../{system}", "batch_size": 1}
        loss = {f"start_pref_{term}": weight, f"limit_pref_{term}": weight}
        return Run(work / name, training__training_data=data, loss=loss)

    expected, found = job("a", "without", 0).train(), job("b", "data", 0).train()
    assert not changed(expected.tensors(), found.tensors())
    assert found.curve().tolist() == expected.curve().tolist()
    write_system(work / "late")
    shutil.copytree(work / "late/set.000", work / "late/set.001")
    edit(work / f"late/set.001/{label}.npy", np.s_[4, 0], np.inf)
    assert f"../late/set.001/{label}.npy: frame 4" in job("c", "late", 1).refusal()


def test_the_bias_is_fitted_to_weighted_energies(work):
    factors = np.random.default_rng(1).normal(size=(6, 16))
    atomic = np.load(work / "data/set.000/atom_ener.npy")
    write_system(work / "reaction", atom_ener_coeff=factors, energy=((atomic - 7) * factors).sum(1))
    changes = {"model": {}, "loss__enable_atom_ener_coeff": True, "training__numb_steps": 0}
    job = Run(work / "a", training__training_data__systems="../reaction", **changes)
    job.train("--finetune", PLAIN)
    np.testing.assert_allclose(predictions(job)[0], (atomic - 7).sum(1), atol=1e-3)
    np.save(work / "reaction/set.000/atom_ener_coeff.npy", factors[:, 1:])
    assert "atom_ener_coeff.npy: its shape is [6, 15]" in job.refusal("--finetune", PLAIN)


def test_sel_auto_leaves_room_for_an_element_that_the_data_lacks(work):
    write_system(work / "copper", only=0)
    job = Run(work / "a", training__training_data__systems="../copper").train()
    copper, silver = resolved(job)["model"]["descriptor"]["sel"]
    assert silver == copper > 0 and "has Ag as a neighbour" in job.output
    assert "warning" not in Run(work / "b").train("--finetune", "../a").output


@pytest.mark.parametrize("way", ["--finetune", "--init-model"])
@pytest.mark.parametrize(
    "exclusion",
    [{"model__pair_exclude_types": [[0, 1]]}, {"model__descriptor__exclude_types": [[1, 0]]}],
)
def test_a_trained_model_takes_the_excluded_pairs_of_the_input(work, way, exclusion):
    """With Cu and Ag kept from each other, a shift of all Ag atoms changes no force."""
    shutil.copytree(work / "data", work / "moved")
    coord = np.load(work / "data/set.000/coord.npy").reshape(6, 16, 3)
    coord[:, np.loadtxt(work / "data/type.raw") == 1] += 0.2
    np.save(work / "moved/set.000/coord.npy", coord)

    def change(job):
        return abs(predictions(job)[1] - predictions(job, system="../moved")[1]).max()

    assert change(Run(work / "a").train()) > 1e-2
    job = Run(work / "b", **exclusion).train(way, "../a")
    assert change(job) < 1e-8
    assert change(Run(work / "c").train(way, "../b")) > 1e-2
    assert "exclude_types" in Run(work / "b").refusal("--restart", "model.ckpt")


def test_exclusions_apply_with_the_architecture_of_the_model(work):
    write_system(work / "silver", only=1)
    model = {"atom_exclude_types": [1], "descriptor": {}, "fitting_net": {}}
    job = Run(work / "a", model=model).train("--finetune", PLAIN, "--use-pretrain-script")
    energies, forces = predictions(job, system="../silver")
    assert not energies.any() and not forces.any()
    again = Run(work / "b")
    shutil.copy(job / "out.json", again / "input.json")
    assert not predictions(again.train("--init-model", "../a"), system="../silver")[0].any()


def test_a_pair_with_no_embedding_cannot_be_let_in(work):
    Run(work / "a", model__descriptor__exclude_types=[[1, 1]]).train()
    assert "exclude_types" in Run(work / "b").refusal("--finetune", "../a")
    Run(work / "b").train("--finetune", "../a", "--use-pretrain-script")


def test_a_fine_tune_takes_the_short_range_table_and_atom_ener_of_the_input(work):
    r = np.linspace(0, 3, 31)
    np.savetxt(work / "table", np.column_stack([r, *[(3 - r) ** 3] * 3]))
    np.savetxt(work / "steeper", np.column_stack([r, *[2 * (3 - r) ** 3] * 3]))
    table = {"model__use_srtab": "../table", "model__sw_rmin": 1.0, "model__sw_rmax": 2.0}
    Run(work / "a", model__descriptor__set_davg_zero=True).train()
    first = Run(work / "b", model__fitting_net__atom_ener=[-1.5, None], **table)
    first.train("--finetune", "../a")
    (first / "alone.xyz").write_text("1\nenergy=-1.5\nCu 0 0 0\n")
    assert first.errors(system="alone.xyz")["energy"]["max"] < 1e-6
    second = Run(work / "c", **table | {"model__use_srtab": "../steeper"})
    second.train("--finetune", "../b")
    before, after = (job.tensors()["short_range.coefficients"] for job in (first, second))
    np.testing.assert_allclose(after, 2 * before, atol=1e-12)


@pytest.mark.parametrize("flags", [[], ["--use-pretrain-script"]])
def test_a_restart_takes_the_input_that_started_the_run_and_no_other(work, flags):
    def job(steps, rcut):
        return Run(work / "a", training__numb_steps=steps, model__descriptor__rcut=rcut)

    job(10, 4.0).train("--finetune", PLAIN, *flags)
    for steps in (20, 30):
        assert job(steps, 4.0).train("--restart", "model.ckpt").curve()["step"][-1] == steps
    assert "rcut is 4.2, but the model's is 4.6" in job(40, 4.2).refusal("-r", "model.ckpt")


def test_a_fine_tune_under_pt_takes_the_cutoff_of_the_input(work):
    Run(work / "a").train()
    job = Run(work / "b", model__descriptor__rcut=3.5)
    for backend, rcut in (("--tf", 4.0), ("--pt", 3.5)):
        under(backend, job, "--finetune", "../a")
        assert resolved(job)["model"]["descriptor"]["rcut"] == rcut
        assert json.loads(job.call("show", "model.ckpt", "--json"))["descriptor"][0]["rcut"] == rcut
    wider = Run(work / "c", model__fitting_net__neuron=[9, 9])
    assert "--use-pretrain-script" in under("--pt", wider, "--finetune", "../a", check=False)


def test_a_fine_tune_learns_a_new_element(work):
    write_system(work / "gold", names=("Au", "Ag"), shift=-100.0)
    source = Run(work / "a", model__descriptor=ATTEN, training__numb_steps=200).train()
    changes = {"model": {"type_map": ["Au", "Ag", "Cu"]}}
    changes["training__training_data"] = {"systems": "../gold", "batch_size": 6}
    start = Run(work / "b", training__numb_steps=0, **changes).train("--finetune", "../a")
    for before, after in zip(predictions(source), predictions(start), strict=True):
        np.testing.assert_allclose(after, before, atol=1e-5)
    assert start.errors(system="../gold")["energy_per_atom"]["rmse"] < 0.1
    job = Run(work / "c", training__numb_steps=100, **changes).train("--finetune", "../a")
    first, last = (run.errors(system="../gold")["force"]["rmse"] for run in (start, job))
    assert last < 0.7 * first
    assert "only --finetune" in Run(work / "d", **changes).refusal("--init-model", "../a")
    source.call("compress", "-i", "model.ckpt", "-o", "fixed.dps")
    assert "compressed" in Run(work / "d", **changes).refusal("--finetune", "../a/fixed.dps")


def test_a_model_with_no_names_needs_data_in_one_order(work):
    shutil.copytree(work / "data", work / "bare", ignore=shutil.ignore_patterns("type_map.raw"))
    write_system(work / "swapped", names=("Ag", "Cu"))
    Run(work / "a", model__type_map=None, training__training_data__systems="../bare").train()
    both = {"training__training_data__systems": ["../data", "../swapped"]}
    refusal = Run(work / "b", model__type_map=None, **both).refusal("--init-model", "../a")
    assert "../swapped: its type 0 is Ag" in refusal
    Run(work / "b", **both).train("--init-model", "../a")
