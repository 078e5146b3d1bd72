"""Data that is read as it is needed, and LMDB sets."""

import json
import os
import re
import subprocess

import dpdata
import lmdb
import msgpack
import numpy as np
import pytest
from support import PLAIN
from training import ENVIRONMENT, Run, changed, write_system

UNHELD = ("--data-memory", "0")


def split_into_sets(folder, first):
    (folder / "set.001").mkdir()
    for path in (folder / "set.000").iterdir():
        array = np.load(path)
        np.save(path, array[:first])
        np.save(folder / "set.001" / path.name, array[first:])


def labelled(folder):
    return dpdata.LabeledSystem(folder, fmt="deepmd/npy")


def reading(systems, **changes):
    return {"training__training_data": {"systems": systems, "batch_size": 1} | changes}


def rewrite_record(path, key, change):
    with lmdb.open(str(path)) as environment, environment.begin(write=True) as transaction:
        record = msgpack.unpackb(transaction.get(key))
        change(record)
        transaction.put(key, msgpack.packb(record))


@pytest.fixture
def records(work):
    labelled(work / "data").to("deepmd/lmdb", str(work / "data.lmdb"))
    return work / "data.lmdb"


@pytest.mark.parametrize("ranks", [1, 2])
def test_frames_that_are_not_held_give_the_same_run_and_restart(work, ranks):
    weights = np.random.default_rng(1).uniform(size=(6, 16))
    copies = np.array([1, 0, 2, 1, 1, 3])
    write_system(work / "sets", names=("Ag", "Cu"), atom_pref=weights, numb_copy=copies)
    split_into_sets(work / "sets", 4)
    labelled(work / "data").to("deepmd/hdf5", str(work / "data.hdf5"))
    changes = reading(["../sets", "../data.hdf5"], batch_size=2, min_pair_dist=0.5)
    changes |= {"loss__start_pref_pf": 10, "training__save_freq": 20}
    held = Run(work / "held", **changes).train(ranks=ranks)
    job = Run(work / "unheld", **changes).train(*UNHELD, ranks=ranks)
    assert "12 frames will be read" in job.output
    assert "will be read" not in held.output
    assert not changed(held.tensors(), job.tensors())
    job.train(*UNHELD, "--restart", "model.ckpt-20.dps", ranks=ranks)
    assert not changed(held.tensors(), job.tensors())


def test_a_teacher_labels_frames_that_are_not_held(work):
    write_system(work / "bare", energy=None, force=None, virial=None, atom_ener=None)
    (work / "recipe.json").write_text(
        json.dumps({"algorithms": [{"name": "distil", "teacher": str(PLAIN)}]})
    )
    flags = ("--recipe", "../recipe.json")
    held = Run(work / "held", **reading(["../bare"])).train(*flags)
    job = Run(work / "unheld", **reading(["../bare"])).train(*flags, *UNHELD)
    assert not changed(held.tensors(), job.tensors())


def test_a_bad_frame_is_named_before_the_first_step(work):
    split_into_sets(work / "data", 4)
    forces = np.load(work / "data/set.001/force.npy")
    forces[1, 5] = np.nan
    np.save(work / "data/set.001/force.npy", forces)
    job = Run(work / "a")
    assert "set.001/force.npy: frame 1: its force is not finite" in job.refusal(*UNHELD)
    assert not (job / "lcurve.out").exists()


def test_memory_does_not_grow_with_the_data(work):
    def peak_megabytes(name, repeats):
        write_system(work / name)
        for path in (work / name / "set.000").iterdir():
            np.save(path, np.tile(np.load(path).astype(np.float32), (repeats, 1)))
        job = Run(work / f"on-{name}", model__descriptor__sel=[20, 20], **reading([f"../{name}"]))
        command = job.command("train", "input.json", "--skip-neighbor-stat", "-v", "ERROR")
        # A child's peak starts from its parent's size, so a small shell stands between.
        script = (
            '"$@" & while p=$(grep VmHWM /proc/$!/status); do echo $p; sleep 0.02; done; wait $!'
        )
        output = subprocess.check_output(
            ["sh", "-c", script, "sh", *command], cwd=job.folder, env=ENVIRONMENT, text=True
        )
        return int(re.findall(r"VmHWM: (\d+)", output)[-1]) / 1000

    # Held, the larger would take 250 MB more.
    assert peak_megabytes("large", 40_000) < peak_megabytes("half", 20_000) + 20 < 120


@pytest.mark.parametrize("flags", [(), UNHELD])
def test_an_lmdb_set_trains_and_tests_as_its_folder_does(work, records, flags):
    labelled(work / "data").to("deepmd/npy", str(work / "folder"), prec=np.float64)
    folder = Run(work / "a", **reading("../folder")).train()
    job = Run(work / "b", **reading("../data.lmdb")).train(*flags)
    assert not changed(folder.tensors(), job.tensors())
    assert job.errors(system=records) == job.errors(system="../folder")


def test_an_lmdb_set_is_weighed_by_its_sources_and_batched_by_size(work):
    small = labelled(work / "data")
    large = small[:2].pick_atom_idx(np.arange(12))
    dpdata.MultiSystems(small, large).to("deepmd/lmdb", str(work / "two.lmdb"))

    def groups(name, **changes):
        output = Run(work / name, **reading("../two.lmdb", **changes)).train().output
        found = re.findall(r"of (\d+) atoms, batch size (\d+), probability (\S+)", output)
        return {int(atoms): (int(size), float(share)) for atoms, size, share in found}

    assert groups("a") == {16: (1, 0.75), 12: (1, 0.25)}
    assert groups("b", batch_size="mix:24") == {16: (1, 0.857), 12: (2, 0.143)}
    assert groups("c", batch_size="filter:12") == {12: (1, 1)}
    ranges = "prob_sys_size; 0:1:0.1; 1:2:0.9"
    assert groups("d", auto_prob=ranges) == {16: (1, 0.1), 12: (1, 0.9)}


def test_weights_for_an_lmdb_set_of_one_source_give_a_warning(work, records):
    job = Run(work / "a", **reading("../data.lmdb", auto_prob="prob_uniform")).train()
    assert "auto_prob and sys_probs change nothing" in job.output


def test_a_label_that_a_record_marks_as_absent_is_not_used(work, records):
    def spoil(record):
        record["forces"]["data"] = np.full(48, np.nan).tobytes()

    rewrite_record(records, b"000000000004", spoil)
    job = Run(work / "a", **reading("../data.lmdb"))
    assert "data.lmdb: frame 4: force: its force is not finite" in job.refusal()
    rewrite_record(records, b"000000000004", lambda record: record.update(find_force=0.0))
    job.train()


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        (b"__metadata__", {"nframes": 7}, "frame_nlocs: it has 6 entries for 7 frames"),
        (b"__metadata__", {"frame_idx_fmt": "06d"}, "there is no record 000000"),
        (b"__metadata__", {"type_map": ["Cu"]}, "names only types 0 to 0"),
        (b"000000000002", {"coords": None}, "frame 2: it needs both atom_types and coords"),
        (b"000000000002", {"virials": 1.5}, "frame 2: virial: it has 1 values, expected 9"),
        (b"000000000002", {"cells": "cubic"}, "frame 2: box: it is neither a number nor an array"),
    ],
)
def test_a_bad_lmdb_record(work, records, key, change, message):
    rewrite_record(records, key, lambda record: record.update(change))
    assert message in Run(work / "a", **reading("../data.lmdb")).refusal()


def test_an_lmdb_set_that_is_cut_short_or_not_alone(work, records):
    job = Run(work / "a", **reading(["../data", "../data.lmdb"]))
    assert "must be the only system" in job.refusal()
    job = Run(work / "a", **reading("../data.lmdb"))
    os.truncate(records / "data.mdb", (records / "data.mdb").stat().st_size // 2)
    assert "data.lmdb: its data.mdb is cut short" in job.refusal()
    os.truncate(records / "data.mdb", 0)
    assert "data.lmdb: LMDB cannot read it" in job.refusal()
