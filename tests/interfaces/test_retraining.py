"""Going on from a checkpoint or a model, and the names that DP-GEN expects."""

import json
import re
import shutil
import signal

import numpy as np
import pytest
from support import MODELS, PLAIN, ROOT, close
from training import Run, changed, write_system

VALIDATED = {"training__validation_data": {"systems": "../data", "batch_size": 6}}


@pytest.mark.parametrize("threads", [1, 2])
def test_200_steps_equal_100_and_a_restart(work, threads):
    changes = {"training__numb_steps": 200, "training__save_freq": 100}
    changes |= {
        "training__validation_data": {"systems": "../data"},
        "training__training_data__batch_size": 4,
    }
    whole = Run(work / "a", **changes).train("--threads", threads)
    rest = Run(work / "b", **changes).train(
        "--restart", "../a/model.ckpt-100", "--threads", threads
    )
    assert (whole / "model.ckpt.dps").read_bytes() == (rest / "model.ckpt.dps").read_bytes()
    assert list(whole.curve()[-10:]) == list(rest.curve())


def test_a_finished_run_is_made_longer_exactly(work):
    def job(name, steps):
        return Run(work / name, training__numb_steps=steps, learning_rate__decay_rate=0.9)

    whole = job("a", 200).train()
    assert abs(job("b", 100).train().errors()["energy"]["mean"]) < 1e-4
    assert not changed(whole.tensors(), job("b", 200).train("-r", "model.ckpt").tensors())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_the_curve_goes_on(work, number):
    job = Run(work / "a", training__numb_steps=10**8, training__save_freq=10**8)
    status, output = job.interrupt(number)
    step = int(re.search(r"stopped by a signal at step (\d+)", output)[1])
    assert status == 1 and (job / f"model.ckpt-{step}.dps").exists()
    Run(work / "a", training__numb_steps=step + 1).train("--restart", "model.ckpt")
    assert list(job.curve()["step"]) == [*range(0, step + 1, 10), step + 1]


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(work):
    job = Run(work / "a", model__fitting_net__activation_function="none").train()
    good = (job / "model.ckpt.dps").read_bytes()
    wild = {"learning_rate__start_lr": 1e30, "training__numb_steps": 80, "training__save_freq": 1}
    output = Run(work / "a", model__fitting_net__activation_function="none", **wild).refusal(
        "--restart", "."
    )
    assert "the loss is not finite" in output and "step 40 is kept" in output
    assert (job / "model.ckpt.dps").read_bytes() == good


SOURCES = [PLAIN, MODELS / "atten-hybrid/model.pb", MODELS / "float16/model.pb"]
SOURCES += [ROOT / "tests/fixtures/torch/atten/model.pt"]


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.parent.name)
def test_the_first_step_has_the_weights_of_any_model(work, source):
    write_system(work / "data2", force=np.zeros((6, 48)))
    data = {"systems": "../data2", "batch_size": 6}
    job = Run(work / "a", training__training_data=data, learning_rate={"start_lr": 1e-4})
    assert "add --use-pretrain-script" in job.refusal("--init-model", source)
    curve = job.train("--init-model", source, "--use-pretrain-script").curve()
    assert curve["rmse_f_trn"][0] == pytest.approx(
        job.errors(source, "../data2")["force"]["rmse"], rel=0.006
    )
    assert curve["rmse_f_trn"][-1] < curve["rmse_f_trn"][0]


@pytest.mark.parametrize("ours", [True, False])
def test_a_compressed_model_is_frozen_with_its_new_weights_again_and_again(work, ours):
    job = Run(work / "a", model={}, **VALIDATED)
    if ours:
        job.call("compress", "-i", MODELS / "hybrid/model.pb", "-o", "0.dps")
    else:
        job.call("convert-backend", MODELS / "tabulated/model.pb", "0.dps")
    for round in range(3):
        job.train("--init-frz-model", f"{round}.dps").call("freeze", "-o", f"{round + 1}.dps")
        before, after = job.tensors(f"{round}.dps"), job.tensors(f"{round + 1}.dps")
        assert sorted(before) == sorted(after)
        assert {name for name in before if name.startswith("fitting.")} <= changed(before, after)
        assert not [name for name in changed(before, after) if name.startswith("descriptor.")]
        found = job.errors(f"{round + 1}.dps")["force"]["rmse"]
        assert found == pytest.approx(job.curve()["rmse_f_val"][-1], rel=0.006)


def test_finetuning_refits_the_bias_and_matches_elements_by_name(work):
    write_system(work / "shifted", shift=-1000.0)
    data = {"systems": "../shifted", "batch_size": 6}
    job = Run(work / "a", model={"type_map": ["Ag", "Cu"]}, training__training_data=data)
    first = job.train("--finetune", PLAIN).curve()[0]
    assert first["rmse_e_trn"] < 1e-5 and first["rmse_f_trn"] < 1e-4
    assert job.train("--init-frz-model", PLAIN).curve()[0]["rmse_e_trn"] > 100
    assert 'no element "Au"' in Run(work / "a", model={"type_map": ["Au"]}).refusal("-t", PLAIN)


def biases(output):
    return np.array(
        [line.split()[1:] for line in output.splitlines() if line[:3] in ("Cu ", "Ag ")], float
    ).T


def test_a_bias_refit_does_not_add_up(work):
    write_system(work / "one", shift=-3.0)
    write_system(work / "both/mixed", shift=-3.0)
    write_system(work / "both/silver", only=1)
    job = Run(work / "a")
    old, new = biases(job.call("change-bias", PLAIN, "-s", "../both", "-o", "both.dps"))
    close(new - old, [-3, 0], 1e-6)
    job.call("change-bias", PLAIN, "-s", "../one", "-o", "once.dps")
    close(*biases(job.call("change-bias", "once.dps", "-s", "../one")), 1e-6)
    errors = job.errors("once_updated.dps", "../one")
    assert errors["energy"]["max"] < 1e-6 and errors["force"]["max"] < 1e-6
    job.call("change-bias", "once.dps", "-b", "-5.5", "2", "-o", "set.dps")
    old, new = biases(job.call("change-bias", "set.dps", "-m", "set", "-s", "../both/silver"))
    close(old, [-5.5, 2])
    close(new, [-5.5, np.load(work / "both/silver/set.000/energy.npy").mean() / 16], 1e-6)
    Run(work / "a").train().call("change-bias", ".", "-b", "0", "0", "-o", "zero.dps")
    close(biases(job.call("change-bias", "zero.dps", "-b", "0", "0")), 0)
    assert "has 1 values" in job.call("change-bias", "set.dps", "-b", "1", check=False)


@pytest.mark.parametrize("backend", ["--tf", "--pt"])
def test_under_the_name_dp(work, backend):
    job = Run(work / "a")
    job.call("link-dp", "../bin")
    dp = {"program": work / "bin/dp"}
    for words in (["train", "input.json"], ["freeze"], ["compress"]):
        job.call(backend, *words, **dp)
    parts = ["pt"] if backend == "--pt" else ["index", "meta", "data-00000-of-00001"]
    suffix = "pth" if backend == "--pt" else "pb"
    for name in (f"frozen_model.{suffix}", f"frozen_model_compressed.{suffix}", "checkpoint"):
        assert (job / name).exists()

    later = Run(work / "b", training__numb_steps=0)
    (later / "old").mkdir()
    for part in parts:
        shutil.move(job / f"model.ckpt.{part}", later / "old")
    later.call(backend, "train", "--init-model", "old/model.ckpt", "input.json", **dp)
    assert later.errors(".") == job.errors(f"frozen_model.{suffix}")


def test_link_dp_replaces_nothing(work):
    job = Run(work / "a")
    (job / "dp").write_text("theirs")
    assert "left as it is" in job.call("link-dp", ".", check=False)
    assert (job / "dp").read_text() == "theirs"


def test_only_our_own_checkpoints_are_replaced(work):
    job = Run(work / "a", model={}, training__save_ckpt="model")
    job.call("link-dp", "../bin")
    job.call("convert-backend", PLAIN, "model.dps")
    assert "would replace it" in job.refusal("--init-model", "model.dps")
    (job / "model-40.index").write_text("theirs")
    assert "model-40.index" in job.refusal("--init-model", PLAIN, program=work / "bin/dp")
    assert (job / "model-40.index").read_text() == "theirs" and not (job / "lcurve.out").exists()


def test_checkpoints_under_two_namings_are_not_confused(work):
    job = Run(work / "a").train()
    job.call("link-dp", "../bin")
    job.train("--restart", "model.ckpt", program=work / "bin/dp")
    assert "give the whole name" in job.refusal("--restart", "model.ckpt")


def test_settings_that_the_model_does_not_have_are_named(work):
    first = Run(work / "a").train()
    start = ("--init-model", "../a")
    assert "warning" not in Run(work / "b").train(*start).output
    others = {"model__descriptor__type_one_side": True, "model__fitting_net__resnet_dt": False}
    refusal = Run(work / "b", **others).refusal(*start)
    assert [key for key in others if key.replace("__", ".") not in refusal] == []
    job = Run(work / "b", **others).train(*start, "--use-pretrain-script")
    written = [json.loads((run / "out.json").read_text())["model"] for run in (first, job)]
    assert written[0] == written[1]


def test_an_element_that_sel_left_out_is_not_trained_blind(work):
    Run(work / "a", model__descriptor__sel=[20, 0]).train()
    assert "cannot see" in Run(work / "b").refusal("--finetune", "../a")


def test_a_used_folder(work):
    job = Run(work / "a").train()
    assert "earlier_run.1" in job.train().output
    assert "raise numb_steps" in job.train("--restart", "model.ckpt").output
    assert "could replace it" in job.refusal("--finetune", "model.ckpt-40")
    for name in ("model.ckpt", "model.ckpt-40.dps"):
        assert "a checkpoint has that name" in job.call("freeze", "-o", name, check=False)
