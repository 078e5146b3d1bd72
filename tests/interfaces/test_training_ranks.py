"""Training under the real launchers of MPICH and Open MPI."""

import json
import os
import re
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import BIN, COPPER, ROOT, close, run
from training import DPSINTER, ENDLESS, ENVIRONMENT, LAUNCHERS, Run, changed, write_system

WIDE = {"model__descriptor__precision": "float64", "learning_rate__scale_by_worker": "none"}
WIDE |= {"model__data_stat_nbatch": 6}


@pytest.fixture(params=LAUNCHERS)
def mpi(request):
    if not shutil.which(LAUNCHERS[request.param][0]):
        pytest.skip(f"{request.param} is not installed; run scripts/setup.sh test")
    return request.param


def same(first, second):
    for name, values in first.tensors().items():
        close(second.tensors()[name], values, 1e-7 * max(1, abs(values).max()))


def test_two_ranks_with_a_frame_each_equal_one_with_both(work, mpi):
    one = Run(work / "a", training__training_data__batch_size=2, **WIDE).train()
    two = Run(work / "b", **WIDE).train(ranks=2, mpi=mpi, shell=True)
    same(one, two)
    assert re.search(r"2 ranks on 1 node\n.* rank 0: .*cpu.*1 thread\n.* rank 1: ", two.output)
    assert list(two.curve()["step"]) == [0, 10, 20, 30, 40]


def test_a_restart_on_another_number_of_ranks(work):
    one = Run(
        work / "a", training__training_data__batch_size=3, training__save_freq=20, **WIDE
    ).train()
    same(one, Run(work / "b", **WIDE).train("--restart", "../a/model.ckpt-20", ranks=3))


@pytest.mark.parametrize(("rule", "factor"), [("linear", 2), ("sqrt", 2**0.5)])
def test_scale_by_worker(work, rule, factor):
    short = WIDE | {"training__numb_steps": 1}
    start = Run(work / "a", **short | {"training__numb_steps": 0}).train().tensors()
    end = (
        Run(work / "b", **short | {"learning_rate__scale_by_worker": rule}).train(ranks=2).tensors()
    )
    # Adam's first step is as long as the rate.
    name = "fitting.0.layer.0.bias"
    assert abs(end[name] - start[name]).max() == pytest.approx(0.01 * factor, rel=1e-3)


def test_mpi_log(work):
    job = Run(work / "a")
    assert "rank 1: step" not in job.train("-l", "master.log", ranks=2).output
    assert "rank 1: step 40" in job.train("-l", "all.log", "--mpi-log", "collect", ranks=2).output
    job.train("-l", "own.log", "--mpi-log", "workers", ranks=2)
    ranks = {
        path.name: set(re.findall(r"rank (\d): step", path.read_text()))
        for path in job.folder.glob("*.log")
    }
    assert ranks == {
        "master.log": set(),
        "all.log": {"0", "1"},
        "own_0.log": {"0"},
        "own_1.log": {"1"},
    }


def test_an_error_on_one_rank_ends_all_with_one_message(work):
    Run(work / "a")
    Run(work / "b", training__training_data__systems="../absent")
    parts = [["-n", 1, "-wdir", work / name, DPSINTER, "train", "input.json"] for name in "ab"]
    done = run(BIN / "mpiexec", *parts[0], ":", *parts[1], env=ENVIRONMENT, check=False)
    assert done.returncode != 0
    assert done.stdout.count("../absent") == 1 and "rank 1: ../absent" in done.stdout


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_launcher_that_cannot_be_joined_is_refused(work, variable):
    job = Run(work / "a")
    assert f"a launcher started 2 ranks ({variable})" in job.refusal(env={variable: "2"})
    assert not (job / "lcurve.out").exists()


def test_a_missing_mpi_matters_only_under_a_launcher(work):
    missing = {"DPSINTER_MPI_LIBRARY": str(work / "libmpi.so")}
    assert "cannot be joined" in Run(work / "a").train(env=missing).refusal(env=missing, ranks=2)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [link.parent.name] if link.readlink() == folder else []
    return found


@pytest.mark.parametrize("shell", [False, True])
def test_a_signal_to_the_launcher_saves_and_leaves_no_rank(work, mpi, shell):
    # Open MPI reads nothing once it has the signal, so the last message needs room in the pipe.
    job = Run(work / "a", training__disp_freq=500, **ENDLESS)
    output = job.interrupt(signal.SIGTERM, ranks=2, mpi=mpi, shell=shell)[1]
    deadline = time.monotonic() + 30
    while processes_in(job.folder):
        assert time.monotonic() < deadline, output
        time.sleep(0.05)
    # A launcher may kill the ranks as soon as their shell has ended.
    if not shell:
        assert output.count("stopped by a signal") == 1 and (job / "model.ckpt.dps").exists()


def test_a_launcher_that_stops_reading_does_not_cost_the_checkpoint(work, mpi):
    job = Run(work / "a", training__disp_freq=1, **ENDLESS)
    job.interrupt(signal.SIGTERM, ranks=2, mpi=mpi)
    assert (job / "model.ckpt.dps").exists()


def test_a_stopped_rank_whose_shell_is_gone_does_not_wait_for_a_lost_peer(work):
    job = Run(work / "a", **ENDLESS)
    with job.running(ranks=2, shell=True):
        names = {
            int(pid): Path(f"/proc/{pid}/comm").read_text().strip()
            for pid in processes_in(job.folder)
        }
        rank = min(pid for pid, name in names.items() if name == "dpsinter")
        shell = int(Path(f"/proc/{rank}/stat").read_text().split()[3])
        frozen = set(names) - {rank, shell}
        try:
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)
            for pid in (rank, shell):
                os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + 60
            while str(rank) in processes_in(job.folder):
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            for pid in names:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def test_ranks_with_different_jobs_are_refused(work, mpi):
    first = Run(work / "a")
    shutil.copy(Run(work / "b", training__seed=2) / "input.json", first / "other.json")
    (first / "recipe.json").write_text('["half"]')
    Run(work / "model").train()
    write_system(work / "far/data", seed=1)

    def refusal(folder, *words):
        part = ["-n", 1, "-wdir", first.folder, DPSINTER, "train", "input.json"]
        other = ["-n", 1, "-wdir", folder, DPSINTER, "train", *words]
        done = run(*LAUNCHERS[mpi], *part, ":", *other, env=ENVIRONMENT, check=False)
        assert done.returncode != 0 and not (first / "lcurve.out").exists()
        assert done.stdout.count("add --no-mpi") == 1
        return done.stdout

    assert "rank 1: other.json: its input is not" in refusal(first.folder, "other.json")
    assert "model to start from is not" in refusal(first.folder, "input.json", "-i", "../model")
    assert "recipe is not" in refusal(first.folder, "input.json", "--recipe", "recipe.json")
    assert "data is not" in refusal(Run(work / "far/a").folder, "input.json")
    assert "it was started in" in refusal(Run(work / "c").folder, "input.json")


@pytest.mark.parametrize("mpi", LAUNCHERS)
def test_ranks_train_one_recipe_in_compress(work, mpi):
    job = Run(work / "a")
    recipe = {"algorithms": ["distil"], "training": {"steps": 10, "start_lr": 1e-5}}
    (job / "recipe.json").write_text(json.dumps(recipe))
    (job / "other.json").write_text('["distil"]')
    words = ["compress", "-i", COPPER, "--data", COPPER.with_name("data"), "--mpi", "--recipe"]
    job.call(*words, "recipe.json", "-o", "one.dps")
    both = [*words, "recipe.json", "--checkpoint", "run.dps", "-o"]
    assert job.call(*both, "two.dps", ranks=2, mpi=mpi).count("Wrote two.dps") == 1
    assert "fitting.0.layer.1.weight" in changed(job.tensors("one.dps"), job.tensors("two.dps"))
    assert "going on from step 10" in job.call(*both, "again.dps", ranks=2, mpi=mpi)
    assert not changed(job.tensors("two.dps"), job.tensors("again.dps"))

    first, second = (["-n", 1, DPSINTER, *words, name] for name in ("recipe.json", "other.json"))
    done = run(*LAUNCHERS[mpi], *first, ":", *second, cwd=job.folder, env=ENVIRONMENT, check=False)
    assert done.returncode != 0 and done.stdout.count("are not those of rank 0") == 1


@pytest.mark.parametrize("size", ["WORLD_SIZE", "HOROVOD_SIZE", "PADDLE_TRAINERS_NUM"])
def test_the_launchers_of_other_programs_are_refused(work, size):
    job = Run(work / "a")
    assert "mpirun -np 2 dpsinter train" in job.refusal(env={size: "2"})
    assert f"{size} is 4" in job.refusal(env={size: "4"}, ranks=2)
    assert not (job / "lcurve.out").exists()
    assert "with 1 rank" in job.train(env={size: "1"}).output
    assert "with 2 ranks" in job.train(env={size: "2"}, ranks=2).output


def test_a_slurm_shell_with_several_tasks_has_two_ways_to_train(work, mpi):
    shell = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
    job = Run(work / "a")
    assert "add --no-mpi" in job.refusal(env=shell)
    assert "with 1 rank" in job.train("--no-mpi", env=shell).output
    assert "with 2 ranks" in job.train(env=shell, ranks=2, mpi=mpi).output


def test_open_mpi_is_tried_under_a_launcher_that_sets_pmi_size(work):
    if not shutil.which(LAUNCHERS["openmpi"][0]):
        pytest.skip("openmpi is not installed; run scripts/setup.sh test")
    # Slurm's PMI-2 gives these variables to a rank, whichever MPI it has.
    rename = "PMI_SIZE=$OMPI_COMM_WORLD_SIZE; unset OMPI_COMM_WORLD_SIZE; export PMI_SIZE"
    # Away from its environment, the program finds no MPICH.
    program = shutil.copy(ROOT / "build/bin/dpsinter", work / "dpsinter")
    command = [*LAUNCHERS["openmpi"], "-n", 2, "sh", "-c", f'{rename}; "$0" train input.json']
    done = run(*command, program, cwd=Run(work / "a").folder, env=ENVIRONMENT)
    assert "with 2 ranks" in done.stdout


def test_a_launcher_that_gives_no_size_is_joined(work):
    command = [BIN / "mpiexec", "-pmi-port", "-n", 2, DPSINTER, "train", "input.json"]
    assert "with 2 ranks" in run(*command, cwd=Run(work / "a").folder, env=ENVIRONMENT).stdout


def test_a_log_that_cannot_be_written_ends_all(work):
    assert "cannot write the log" in Run(work / "a").refusal("-l", "input.json/log", ranks=2)
