import copy
import pickle
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dpdata
import numpy as np
import pytest
from support import (
    BIN,
    COPPER,
    MODELS,
    PARAMS,
    PLAIN,
    Values,
    alloy,
    close,
    default_fparam_model,
    labelled,
    needed_sel,
    renamed_model,
    run,
    small_sel_model,
)

import dpsinter
from dpsinter import Error
from dpsinter.infer import DeepPot, calc_model_devi

FRAMES = [alloy(seed=seed) for seed in (1, 2, 3)]
COORDS, CELLS, TYPES = (
    np.array([getattr(frame, name) for frame in FRAMES]) for name in ("positions", "cell", "types")
)
MEMBERS = [PLAIN, MODELS / "gelu/model.pb", MODELS / "silu/model.pb"]


@pytest.mark.parametrize("model", [PLAIN, PARAMS])
@pytest.mark.parametrize("case", ["small-cell", "cluster"])
def test_deepmd_kits_values_and_shapes(model, case):
    frame, expected = labelled(model.parent / "reference" / case)
    cell = None if frame.cell is None else frame.cell.reshape(1, 9)
    found = DeepPot(model).eval(
        frame.positions.reshape(1, -1), cell, frame.types.tolist(), True, **frame.parameters
    )
    n = len(frame.types)
    assert [x.shape for x in found] == [(1, 1), (1, n, 3), (1, 9), (1, n, 1), (1, n, 9)]
    e, f, v, ae, av = (x[0] for x in found)
    Values(e[0], f, v.reshape(3, 3), ae[:, 0], av.reshape(n, 3, 3)).check(expected)


def test_descriptors():
    system = PLAIN.parent / "reference/small-cell"
    frame, _ = labelled(system)
    found = DeepPot(PLAIN).eval_descriptor(frame.positions, frame.cell, frame.types)
    close(found, np.load(system / "set.000/descriptor.npy")[0].reshape(1, len(frame.types), 24))


def test_description():
    with DeepPot(PARAMS.with_suffix(""), auto_batch_size=False) as dp:
        assert (dp.get_type_map(), dp.get_ntypes()) == (["Cu", "Ag"], 2)
        assert (dp.get_dim_fparam(), dp.get_dim_aparam()) == (2, 1)
        assert dp.get_rcut() == pytest.approx(4.6)


def test_mixed_types_and_parameters_by_frame():
    types = np.where(np.arange(48) % 7 == 0, -1, TYPES)
    fparam, aparam = np.arange(6).reshape(3, 2) / 6, np.linspace(0, 1, 3 * 48).reshape(3, 48)
    e, f, v = DeepPot(PARAMS).eval(COORDS, CELLS, types, False, fparam, aparam, mixed_type=True)
    for i, frame in enumerate(FRAMES):
        expected = frame.with_types(types[i]).predict(PARAMS, fparam=fparam[i], aparam=aparam[i])
        Values(e[i, 0], f[i], v[i].reshape(3, 3)).check(expected)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.reshape(3, -1),
        lambda x: x.reshape(-1, 3),
        np.ravel,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda x: x.astype(">f8"),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    ],
)
def test_any_layout_of_an_array(form):
    dp = DeepPot(PLAIN)
    expected = dp.eval(COORDS, CELLS, TYPES[0])
    for found, wanted in zip(
        dp.eval(form(COORDS), form(CELLS), TYPES[0] * 1.0), expected, strict=True
    ):
        assert np.array_equal(found, wanted)


def test_no_frames_and_no_atoms():
    dp = DeepPot(PLAIN)
    assert dp.eval(COORDS[:0], CELLS[:0], TYPES[0])[1].shape == (0, 48, 3)
    assert dp.eval(np.empty((2, 0)), None, [])[0].tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coords": COORDS[:, 1:]}, "(3, 47, 3), expected (nframes, 48, 3) or (nframes, 144)"),
        ({"coords": COORDS.swapaxes(1, 2)}, "coords has the shape (3, 3, 48), expected"),
        ({"coords": COORDS * 1j}, "coords must be an array of real numbers"),
        ({"coords": COORDS * np.nan}, "frame 0: atom 0 has the coordinate nan"),
        ({"cells": CELLS[:2]}, "cells has the shape (2, 3, 3), expected (3, 3, 3)"),
        ({"cells": CELLS * 0}, "the cell is singular"),
        ({"atom_types": TYPES[:2], "mixed_type": True}, "has the shape (2, 48), expected (3, 48)"),
        ({"atom_types": TYPES[0][:, None], "coords": COORDS[0]}, "(48, 1), expected (natoms,)"),
        ({"efield": np.ones(3), "charge_spin": None}, "efield is given"),
        ({"mixed_type": True}, "expected (nframes, natoms) with mixed_type"),
        ({"atom_types": TYPES[0] + 0.5}, "whole numbers"),
        ({"atom_types": ["Cu"] * 48}, "atom_types must be an array of real numbers"),
        ({"atom_types": [2] * 48}, "atom 0 has type 2, but the model's types are 0 to 1"),
        ({"fparam": None}, "the model needs fparam, of the shape (3, 2) or (2,)"),
        ({"fparam": [1, 2, 3]}, "fparam has the shape (3,), expected (3, 2) or (2,)"),
        ({"aparam": np.ones((48, 3))}, "expected (3, 48, 1) or (48, 1) or (1,)"),
    ],
)
def test_bad_arrays(changes, message):
    good = {"coords": COORDS, "cells": CELLS, "atom_types": TYPES[0], "fparam": [0, 0], "aparam": 0}
    with pytest.raises(Error, match=re.escape(message)):
        DeepPot(PARAMS).eval(**good | changes)


def test_bad_models_and_options(tmp_path):
    with pytest.raises(RuntimeError, match="absent.pb: "):
        DeepPot(tmp_path / "absent.pb")
    with pytest.raises(ValueError, match="expected float32 or float64"):
        DeepPot(PLAIN, precision="half")
    with pytest.raises(Error, match="fparam is given, but the model takes none"):
        DeepPot(PLAIN).eval(COORDS, CELLS, TYPES[0], fparam=[1])


def test_warnings_are_pythons_and_point_at_the_caller():
    with pytest.warns(UserWarning, match="more neighbours") as caught:
        DeepPot(PLAIN).eval(COORDS * 0.7, CELLS * 0.7, TYPES[0])
    first, total = caught
    assert "48 of 48 atoms have" in str(first.message) and "144 of 144" in str(total.message)
    assert first.filename == total.filename == __file__


def test_closing_gives_the_total_overflow_and_the_sel_that_would_do(tmp_path):
    dp = DeepPot(small_sel_model(tmp_path / "small.dps"))
    frames = [*FRAMES, replace(FRAMES[0], cell=3 * CELLS[0], positions=3 * COORDS[0])]
    with pytest.warns(UserWarning) as caught:
        with dp:
            for frame in frames:
                dp.eval(frame.positions, frame.cell, frame.types)
        del dp
    _, total = (str(warning.message) for warning in caught)
    assert "small.dps: in all, 144 of 192 atoms, in 3 of 4 frames" in total
    assert f"sel of [2, 2]; a model with sel {needed_sel(frames, [2, 2])} would" in total


def test_a_script_that_never_closes_its_model_ends_with_the_total(tmp_path):
    program = f"""if True:
        import numpy, dpsinter
        dp = dpsinter.DeepPot({str(small_sel_model(tmp_path / "small.dps"))!r})
        dp.eval([[0, 0, 0]] * 5, [3 * numpy.eye(3)] * 5, [0])
    """
    output = run(BIN / "python", "-c", program).stdout
    assert output.count("in all, 5 of 5 atoms") == 1 and "with sel [18, 2] would" in output


def test_default_fparam(tmp_path):
    dp = DeepPot(default_fparam_model(tmp_path / "model.dps", [70.0, -30.0]))
    assert dp.has_default_fparam() and not DeepPot(PARAMS).has_default_fparam()
    default, same, other = (
        dp.eval(COORDS, CELLS, TYPES[0], fparam=fparam)[1] for fparam in (None, [70, -30], [0, 0])
    )
    assert np.array_equal(default, same) and np.abs(default - other).max() > 1e-4


def test_the_gil_is_released():
    """With switching turned off, the other thread can run only while this one gives up the GIL."""
    dp, frame = DeepPot(PLAIN, engine="reference"), alloy((10, 10, 10))
    frames = dp._frames(frame.positions, frame.cell, frame.types, None, None)
    arguments = [frames.positions[0], frames.types[0].copy(), frame.cell.tolist(), [True] * 3]
    arguments += [np.empty(0), np.empty(0), False, False, False, None]
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        before = bool(ran)
        dp._native.compute(*arguments)
        assert (before, bool(ran)) == (False, True)
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_can_share_a_model():
    dp = DeepPot(PLAIN)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda f: dp.eval(f.positions, f.cell, f.types)[1][0], FRAMES * 30)
        close(list(found), [frame.predict().forces for frame in FRAMES] * 30)


def test_a_forked_child_can_use_its_parents_threaded_model():
    program = f"""if True:
        import os, numpy, dpsinter
        dp = dpsinter.DeepPot({str(PLAIN)!r}, threads=2)
        energy = lambda: dp.eval(3.0 * numpy.array(list(numpy.ndindex(4, 4, 4))), None, [0] * 64)[0]
        first = energy()
        if os.fork() == 0:
            os._exit(int((energy() != first).any()))
        assert os.wait()[1] == 0
    """
    run(BIN / "python", "-c", program, timeout=60)


def test_a_fork_while_other_threads_compute_and_load():
    program = f"""if True:
        import os, signal, threading, numpy, dpsinter
        load = lambda: dpsinter.DeepPot({str(PLAIN)!r}, threads=2)
        dp, positions = load(), 3.0 * numpy.array(list(numpy.ndindex(8, 8, 8)))
        energy = lambda: dp.eval(positions, None, [0] * 512)[0]
        first, done = energy(), threading.Event()
        def repeat(work):
            while not done.is_set():
                work()
        threads = [threading.Thread(target=repeat, args=[work]) for work in (energy, energy, load)]
        for thread in threads:
            thread.start()
        statuses = []
        for _ in range(5):
            done.wait(0.02)
            if os.fork() == 0:
                signal.alarm(20)
                os._exit(int((energy() != first).any() or load().get_ntypes() != 2))
            statuses.append(os.wait()[1])
        done.set()
        assert statuses == [0] * 5, statuses
    """
    run(BIN / "python", "-c", program)


def test_a_library_that_forks_while_it_is_loaded(tmp_path):
    """MindSpore does. The fork has to end the model's threads while the loader is locked."""
    (tmp_path / "forks.c").write_text("""
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((constructor)) void start(void) { if (fork() == 0) _exit(0); wait(0); }
    """)
    run("cc", "-shared", "-fPIC", "forks.c", "-o", "forks.so", cwd=tmp_path)
    program = f"""if True:
        import ctypes, numpy, dpsinter
        dp = dpsinter.DeepPot({str(PLAIN)!r}, threads=2)
        positions = 3.0 * numpy.array(list(numpy.ndindex(6, 6, 6)))
        energy = lambda: dp.eval(positions, None, [0] * 216)[0]
        first = energy()
        ctypes.CDLL("./forks.so")
        assert energy() == first
    """
    run(BIN / "python", "-c", program, cwd=tmp_path, timeout=60)


@pytest.mark.filterwarnings("ignore:.*as in DeePMD-kit")
@pytest.mark.parametrize("model", [PLAIN, MODELS / "atten/model.pb", MODELS / "tabulated/model.pb"])
def test_copies_and_pickles_keep_the_model_when_its_file_changes(tmp_path, model):
    path = shutil.copyfile(model, tmp_path / "graph.pb")
    dp = DeepPot(path)
    early = pickle.dumps(dp)
    shutil.copyfile(MEMBERS[1], path)
    others = [copy.copy(dp), copy.deepcopy(dp), pickle.loads(pickle.dumps(dp))]
    path.unlink()
    for other in (*others, pickle.loads(early)):
        assert other._native is not dp._native
        assert np.array_equal(*(one.eval(COORDS, CELLS, TYPES[0])[1] for one in (dp, other)))


def test_copies_and_pickles_keep_the_options(monkeypatch, tmp_path):
    monkeypatch.chdir(PLAIN.parent)
    dp = DeepPot("model.pb", precision="float32")
    monkeypatch.chdir(tmp_path)
    for other in (copy.deepcopy(dp), pickle.loads(pickle.dumps(dp))):
        assert np.array_equal(*(one.eval(COORDS, CELLS, TYPES[0])[1] for one in (dp, other)))


@pytest.mark.parametrize("labels", [False, True])
def test_model_deviation_by_its_definition(tmp_path, labels):
    models = [DeepPot(path) for path in MEMBERS]
    e, f, v = map(np.array, zip(*(dp.eval(COORDS, CELLS, TYPES[0]) for dp in models), strict=True))
    e, v = e / 48, v / 48
    centre = [x[1] + 0.1 if labels else x.mean(axis=0) for x in (e, f, v)]
    de, df, dv = (np.mean((x - c) ** 2, axis=0) for x, c in zip((e, f, v), centre, strict=True))
    df = np.sqrt(df.sum(axis=2)) / (np.linalg.norm(centre[1], axis=2) + 0.5)
    dv = np.sqrt(dv) / (np.linalg.norm(centre[2], axis=1, keepdims=True) + 0.2)
    columns = [[0, 5, 10], dv.max(1), dv.min(1), np.sqrt(np.mean(dv**2, axis=1))]
    expected = np.column_stack([*columns, df.max(1), df.min(1), df.mean(1), np.sqrt(de), df])

    real = dict(zip(("energy", "force", "virial"), centre, strict=True)) if labels else None
    options = {"frequency": 5, "real_data": real, "relative": 0.5, "relative_v": 0.2}
    close(calc_model_devi(COORDS, CELLS, TYPES[0], models, atomic=True, **options), expected)
    for _ in range(2):
        calc_model_devi(COORDS, CELLS, TYPES[0], models, tmp_path / "out", **options)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "out"), np.tile(expected[:, :8], (2, 1)), 1e-6)


@pytest.mark.parametrize(
    "source",
    [
        PLAIN,
        *(PLAIN.parent / "reference/small-cell" / n for n in ("type.raw", "set.000/coord.npy")),
    ],
)
def test_deviations_are_added_to_no_other_kind_of_file(tmp_path, source):
    path = shutil.copyfile(source, tmp_path / "out")
    with pytest.raises(Error, match="move that, or choose another output"):
        calc_model_devi(COORDS, CELLS, TYPES[0], [DeepPot(PLAIN)] * 2, path)
    assert path.read_bytes() == source.read_bytes()


def test_a_committee_is_matched_by_name(tmp_path):
    models = [DeepPot(PLAIN), DeepPot(renamed_model(tmp_path / "turned.dps", ["Ag", "Cu"]))]
    frame = FRAMES[0]
    apart = frame.predict().forces - frame.with_types(1 - frame.types).predict().forces
    found = calc_model_devi(frame.positions, frame.cell, frame.types, models)
    close(found[0, 4], np.linalg.norm(apart, axis=1).max() / 2)
    with pytest.raises(Error, match="no type for Ag"):
        calc_model_devi(frame.positions, frame.cell, frame.types, [models[0], DeepPot(COPPER)])


def test_compress_is_the_command(tmp_path):
    data = PLAIN.parent / "reference/small-cell"
    report = dpsinter.compress(PLAIN, tmp_path / "python", data=data, extrapolate=3)
    run(BIN / "dpsinter", "compress", "-i", PLAIN, "-o", tmp_path / "command", "-e", 3)
    assert (tmp_path / "python.dps").read_bytes() == (tmp_path / "command.dps").read_bytes()
    assert report["measured_on"] == "data" and 0 < report["after"]["errors"]["force"]["rmse"] < 1e-5
    with pytest.raises(Error, match="would replace the input"):
        dpsinter.compress(tmp_path / "python.dps", tmp_path / "python.dps", precision="float64")


def test_compress_keeps_some_elements(tmp_path):
    dpsinter.compress(PLAIN, tmp_path / "silver.dps", type_map=["Ag"], precision="float64")
    silver = DeepPot(tmp_path / "silver.dps")
    assert silver.get_type_map() == ["Ag"]
    dimer = [[0, 0, 0], [0, 1, 2.3]]
    expected = DeepPot(PLAIN).eval(dimer, None, [1, 1])
    for found, value in zip(silver.eval(dimer, None, [0, 0]), expected, strict=True):
        close(found, value)


@pytest.mark.parametrize("driver", [{"driver": "dpsinter"}, {}])
def test_dpdata_labels_a_system_in_its_own_order_of_elements(driver):
    folder = PLAIN.parent / "reference/small-cell"
    system = dpdata.System(folder, "deepmd/npy")
    system.apply_type_map(["Au", "Ag", "Cu"])
    found = system.predict(str(PLAIN), **driver)
    Values(found["energies"][0], found["forces"][0], found["virials"][0]).check(labelled(folder)[1])
