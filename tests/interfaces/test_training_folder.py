"""What a run does with the files that it finds, and what a restart takes from a checkpoint."""

import json
import re
import shutil
import signal
import time

import pytest
from support import COPPER, PLAIN, ROOT
from training import ENDLESS, Run, changed


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["dpsinter", "dp"])
def test_a_second_run_moves_all_of_the_first_aside(work, name):
    job = Run(work / "a", training__save_freq=20)
    job.call("link-dp", "../bin")
    how = {"program": work / "bin/dp"} if name == "dp" else {}
    for number in (1, 2):
        first = contents(job.train(**how).folder) if number == 1 else contents(job.folder)
        del first["input.json"]
        Run(job.folder, training__numb_steps=5 * number, training__seed=2).train(**how)
        assert contents(job / f"earlier_run.{number}") == first
        assert list(job.curve()["step"]) == [0, 5 * number]
    assert not list(job.folder.glob("model.ckpt-[24]0*"))
    Run(job.folder, training__numb_steps=50).train("--restart", "earlier_run.1/model.ckpt", **how)
    assert list(job.curve()["step"]) == [50] and (job / "earlier_run.3/lcurve.out").exists()


def test_files_in_other_folders_stay_in_them(work):
    names = {"training__save_ckpt": "saved/m", "training__disp_file": "curve.txt"}
    job = Run(work / "a", **names).train().train()
    assert set(contents(job / "earlier_run.1")) == {"curve.txt", "out.json"}
    assert set(contents(job / "saved/earlier_run.1")) == {"checkpoint", "m.dps", "m-40.dps"}


def test_a_restart_moves_only_the_checkpoints_that_it_leaves_behind(work):
    job = Run(work / "a", training__save_freq=10).train()
    Run(job.folder, training__save_freq=10, training__numb_steps=50).train("-r", "model.ckpt")
    assert not list(job.folder.glob("earlier_run*"))
    before = contents(job.folder)
    Run(job.folder, learning_rate__start_lr=0.005).train("--restart", "model.ckpt-30")
    later = ("model.ckpt-40.dps", "model.ckpt-50.dps", "model.ckpt.dps", "checkpoint")
    assert contents(job / "earlier_run.1") == {name: before[name] for name in later}
    assert list(job.curve()["step"]) == [0, 10, 20, 30, 40, 50, 40]


def test_a_restart_keeps_an_input_that_its_output_names(work):
    job = Run(work / "a").train()
    shutil.copy(job / "input.json", job / "mine.json")
    mine = (job / "mine.json").read_bytes()
    Run(job.folder, training__numb_steps=50).train("--restart", "model.ckpt", "-o", "mine.json")
    assert contents(job / "earlier_run.1") == {"mine.json": mine}


def test_a_restart_needs_the_checkpoints_type_map(work):
    job = Run(work / "a").train()
    other = Run(job.folder, model__type_map=["Ag", "Cu"])
    message = other.refusal("--restart", "model.ckpt")
    assert "its type_map is Cu Ag, but the input's is Ag Cu" in message


def test_a_restart_with_other_columns_names_them(work):
    job = Run(work / "a").train()
    more = {"training__validation_data": {"systems": "../data"}, "training__numb_steps": 50}
    Run(job.folder, **more).train("--restart", "model.ckpt")
    *_, header, row = (job / "lcurve.out").read_text().splitlines()
    assert "rmse_f_val" in header and len(header.split()) == 1 + len(row.split())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_folder_is_locked_for_as_long_as_its_run_lives(work, ending):
    job = Run(work / "a", **ENDLESS)
    with job.running() as first:
        for flags in ([], ["--no-mpi"], ["--init-model", PLAIN, "--use-pretrain-script"]):
            assert f"another run is training here (process {first.pid} on" in job.refusal(*flags)
        elsewhere = Run(work / "b", training__disp_file="../a/lcurve.out")
        assert "../a/lcurve.out: another run" in elsewhere.refusal()
        assert not list(job.folder.glob("earlier_run*"))
        first.send_signal(ending)
        first.communicate(timeout=60)
    assert list(Run(job.folder).train().curve()["step"]) == [0, 10, 20, 30, 40]
    assert not list(job.folder.glob(".*"))


def test_a_run_whose_messages_are_not_read_saves_and_then_delivers_them(work):
    job = Run(work / "a", training__disp_freq=1, **ENDLESS)
    with job.running() as process:
        # The curve stops growing once the pipe is full.
        size = 0
        while size < (size := (job / "lcurve.out").stat().st_size):
            time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        deadline = time.monotonic() + 30
        while not (job / "model.ckpt.dps").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        output = process.communicate(timeout=60)[0]
    shown = [int(step) for step in re.findall(r"^dpsinter: step (\d+) of", output, re.M)]
    assert shown == list(job.curve()["step"])
    assert f"stopped by a signal at step {shown[-1]};" in output


@pytest.mark.parametrize(
    "target", ["other.pb", "weights", "../data/type.raw", "notes.txt", "recipe.json", "fd/m"]
)
def test_neither_text_output_replaces_another_kind_of_file(work, target):
    job = Run(work / "a")
    shutil.copy(PLAIN, job / "other.pb")
    shutil.copy(PLAIN, job / "weights")
    (job / "notes.txt").write_text("What I did today\n")
    (job / "recipe.json").write_text('["half"]')
    (job / "fd").mkdir()
    shutil.copy(PLAIN, job / "fd/m")
    before = (job / target).read_bytes()
    assert f"{target}: the output is" in job.refusal("-o", target)
    assert f"{target}: the output is" in Run(job.folder, training__disp_file=target).refusal()
    assert (job / target).read_bytes() == before


def test_outputs_may_be_devices(work):
    job = Run(work / "a", training__disp_file="/dev/stdout")
    assert "# step" in job.train("-o", "/dev/null").train("-o", "/dev/null").output


PRUNE = {"name": "prune", "neurons": 4, "gradual": True, "multiple": 4}


def test_a_restart_goes_on_with_the_recipe_and_its_teacher(work):
    Run(work / "teacher").train().call("freeze")
    job = Run(work / "a", training__save_freq=20)
    recipe = {"algorithms": [PRUNE, "quantize_aware", "distil"], "export_path": "small.dps"}
    (job / "recipe.json").write_text(json.dumps(recipe))
    first = ("--init-frz-model", "../teacher/frozen_model.dps")
    job.train(*first, "--recipe", "recipe.json", "--allow-large-error")

    again = Run(work / "b").train("--restart", "../a/model.ckpt-20", "--allow-large-error")
    assert not changed(job.tensors(), again.tensors())
    assert (again / "small.dps").exists()

    recipe["algorithms"][0] = PRUNE | {"neurons": 8}
    (again / "other.json").write_text(json.dumps(recipe))
    assert "Leave out --recipe" in again.refusal("-r", "model.ckpt", "--recipe", "other.json")
    assert "without a recipe" in again.refusal("-r", "../teacher", "--recipe", "other.json")
    Run(work / "teacher", training__seed=2).train().call("freeze")
    assert "teacher is no longer there" in again.refusal("--restart", "../a/model.ckpt-20")


def test_a_restart_finds_the_teacher_that_its_run_moved_aside(work):
    job = Run(work / "a", training__save_freq=20).train()
    (job / "recipe.json").write_text('["distil"]')
    job.train("--init-model", "model.ckpt", "--recipe", "recipe.json", "--allow-large-error")
    whole = job.tensors()
    job.train("--restart", "model.ckpt-20", "--allow-large-error")
    assert not changed(whole, job.tensors())


def test_a_run_does_not_export_what_its_recipe_ruined(work):
    data = {"systems": str(COPPER.parent / "data")}
    job = Run(work / "a", model={}, training__numb_steps=2, training__training_data=data)
    crude = {"name": "prune", "neurons": 1, "multiple": 1}
    (job / "recipe.json").write_text(json.dumps({"algorithms": [crude], "export_path": "a.dps"}))
    assert "a.dps: the result is ruined" in job.refusal("-f", COPPER, "--recipe", "recipe.json")
    assert "a.dps: the result is ruined" in job.refusal("--restart", "model.ckpt")
    freeze = ("freeze", "--recipe", "recipe.json", "--data", data["systems"], "-o", "a.dps")
    assert "the result is ruined" in job.call(*freeze, check=False)
    assert not (job / "a.dps").exists()
    (job / "bare.json").write_text(json.dumps([crude]))
    assert "the result is ruined" in job.refusal("-f", COPPER, "--recipe", "bare.json")
    job.refusal("-f", COPPER, "--recipe", "recipe.json")
    assert (job.train("--restart", "model.ckpt", "--allow-large-error") / "a.dps").exists()


def test_a_checkpoint_that_does_not_hold_its_recipe_needs_it(work):
    start = ("--restart", ROOT / "tests/fixtures/dps/version-1/checkpoint/with-recipe.dps")
    job = Run(work / "a", model={})
    assert "Give that with --recipe" in job.refusal(*start)
    (job / "recipe.json").write_text('["quantize_aware"]')
    job.train(*start, "--recipe", "recipe.json").train("--restart", "model.ckpt")
    assert any(name.startswith("training.callback.quantize") for name in job.tensors())


def test_models_that_come_from_a_checkpoint_record_no_paths(work):
    job = Run(work / "a", training__training_data__systems=str(work / "data")).train()
    assert bytes(work) in (job / "model.ckpt.dps").read_bytes()
    job.call("convert-from", "-i", "model.ckpt", "-o", "converted.dps")
    job.call("convert-backend", "model.ckpt", "backend.dps")
    for name in ("converted.dps", "backend.dps"):
        assert bytes(work) not in (job / name).read_bytes()
