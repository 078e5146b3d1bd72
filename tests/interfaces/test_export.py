"""Exported graphs in the real ONNX Runtime and MindSpore."""

import copy
import json
import pickle
import re

import numpy as np
import onnx
import onnx.reference
import pytest
from support import (
    BIN,
    COPPER,
    MODELS,
    PARAMS,
    PLAIN,
    ROOT,
    SHARED,
    alloy,
    default_fparam_model,
    labelled,
    needed_sel,
    run,
    small_sel_model,
)
from support import needs_corpus as corpus
from training import Run

from dpsinter import DeepPot, Error, _native, compress, runtime

FORMATS = ["onnx", "mindir"]
FIXTURES = ROOT / "tests/fixtures"
REFUSED = {
    "a hybrid descriptor": ".*hybrid.*|crowded",
    "the descriptor se_e2_r": "radial.*|se-r",
    "the descriptor se_e3": "se-e3",
    "a short-range table": "se-a-zbl|short-range",
    "se_atten with attention layers": "atten|atten-(options|stripped|v2)|.*atten.*-2",
}


def dpsinter(*words, check=True):
    done = run(BIN / "dpsinter", *words, "--threads", 1, check=check, timeout=600)
    assert check or done.returncode != 0
    return done.stdout


def report(*words):
    return json.loads(dpsinter(*words, "--json", "-v", "ERROR"))


def checked(path):
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
    return path


def export(model, path, *flags):
    dpsinter("export", "-m", model, "-o", path, *flags)
    return checked(path)


def transfer(model, path, *flags):
    found = report("transfer-to-ascend", "mix_precision", "-i", model, "-o", path, *flags)
    checked(path)
    return found


def evaluate(potential, frame):
    return potential.eval(frame.positions, frame.cell, frame.types, True, **frame.parameters)


def rms(values):
    return np.sqrt(np.mean(values**2))


def check_float32(potential, frame, expected):
    """The corpus's tolerances."""
    energy, forces, virial, energies, virials = evaluate(potential, frame)
    scale, atoms = max(1, rms(expected.forces)), len(frame.types)
    assert np.abs(forces[0] - expected.forces).max() < 5e-4 * scale
    assert rms(forces[0] - expected.forces) < 1e-4 * scale
    assert abs(energy.item() - expected.energy) < 5e-5 * scale * atoms
    assert np.abs(virial.ravel() - expected.virial.ravel()).max() < 5e-4 * scale * atoms
    if expected.energies is not None:
        assert np.abs(energies.ravel() - expected.energies).max() < 5e-4 * scale
        assert np.abs(virials.ravel() - expected.virials.ravel()).max() < 5e-4 * scale


def models_with_references():
    folders = [*FIXTURES.glob("*/*/reference"), *SHARED.glob("corpus/*/*/reference")]
    return [
        pytest.param(folder.with_name(name), id=f"{folder.parts[-3]}/{folder.parts[-2]}/{name}")
        for folder in sorted(folders)
        for name in ("model.pb", "model.pbtxt", "model.dp")
        if folder.with_name(name).exists() and folder.parent.name != "float16"
    ]


@pytest.mark.filterwarnings("ignore:.*more neighbours")
@pytest.mark.parametrize("model", models_with_references())
def test_every_model_gives_deepmd_kits_numbers_or_is_refused(model, tmp_path):
    systems = sorted(path.parent for path in model.parent.glob("reference/**/type.raw"))
    done = run(
        *(BIN / "dpsinter", "export", "-m", model, "-o", tmp_path / "m.onnx", "--data", systems[0]),
        check=False,
    )
    causes = [cause for cause, names in REFUSED.items() if re.fullmatch(names, model.parent.name)]
    if model.parts[-3] == "dpa4c":
        causes = ["the descriptor dpa4c cannot be exported"]
    if model.parts[-3] == "heads":
        causes = ["long-range" if model.parent.name == "dplr" else "gives "]
    assert done.returncode == len(causes), done.stdout
    if causes:
        assert causes[0] in done.stdout
        return
    checked(tmp_path / "m.onnx")
    cases = [labelled(system) for system in systems]
    flags = "--max-atoms", max(len(frame.types) for frame, _ in cases) + 1, "--data", systems[0]
    graphs = [tmp_path / "m.onnx", export(model, tmp_path / "m.mindir", *flags)]
    for potential in map(runtime.load, graphs):
        for frame, expected in cases:
            check_float32(potential, frame, expected)


@pytest.mark.parametrize("name", ["plain", "atten-v2-tabulated"])
def test_reduced_and_tabulated_models(name, work):
    recipe = [
        {"name": "radial_rank", "rank": 4, "axes": 2},
        {"name": "prune", "neurons": 8, "multiple": 4},
        {"name": "low_rank", "rank": 2},
        "quantize",
    ]
    small = work / "small.dps"
    model = MODELS / name / "model.pb"
    compress(model, small, data=[work / "data"], recipe=recipe, allow_large_error=True)
    header = small.read_bytes()
    assert b".projection" in header and b".factor" in header and b".table." in header
    for suffix in FORMATS:
        graph = export(small, work / f"small.{suffix}", "--max-atoms", 50)
        check_float32(runtime.load(graph), alloy(), alloy().predict(small))


@pytest.mark.parametrize("suffix", FORMATS)
def test_fixed_shapes_padding_and_the_record(suffix, tmp_path):
    potential = runtime.load(export(PARAMS, tmp_path / f"m.{suffix}", "--max-atoms", 48))
    assert (potential.get_type_map(), potential.get_rcut()) == (["Cu", "Ag"], pytest.approx(4.6))
    assert (potential.get_dim_fparam(), potential.get_dim_aparam()) == (2, 1)
    for frame in (alloy(), alloy((1, 1, 1))):
        frame.types[1] = -1
        frame.parameters = {"fparam": [0.3, 0.5], "aparam": np.linspace(0, 1, len(frame.types))}
        check_float32(potential, frame, frame.predict(PARAMS))
    check_float32(pickle.loads(pickle.dumps(potential)), frame, frame.predict(PARAMS))

    large = alloy((4, 2, 2))
    with pytest.raises(Error, match=f"m.{suffix}: .* 64 atoms.* holds 48.*--max-atoms 64"):
        potential.eval(large.positions, large.cell, large.types, fparam=[0, 0], aparam=[0])
    with pytest.raises(Error, match="has type 2"):
        potential.eval([[0, 0, 0]], None, [2], fparam=[0, 0], aparam=[0])


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_copy_keeps_its_graph_when_the_file_is_gone(suffix, tmp_path):
    path = tmp_path / f"m.{suffix}"
    path.write_bytes((FIXTURES / f"exported/version-1.{suffix}").read_bytes())
    potential = runtime.load(path)
    path.unlink()
    for other in (copy.copy(potential), pickle.loads(pickle.dumps(potential))):
        check_float32(other, alloy(), alloy().predict())


def test_default_fparam(tmp_path):
    model = default_fparam_model(tmp_path / "model.dps", [70.0])
    potential = runtime.load(export(model, tmp_path / "m.onnx"))
    check_float32(potential, alloy(), alloy().predict(model, fparam=[70]))


def test_the_total_overflow_of_sel(tmp_path):
    graph = export(small_sel_model(tmp_path / "small.dps"), tmp_path / "m.onnx")
    frames = [alloy(seed=seed) for seed in (1, 2)]
    with pytest.warns(UserWarning) as caught, runtime.load(graph) as potential:
        for frame in frames:
            evaluate(potential, frame)
    total = str(caught[-1].message)
    assert "m.onnx: in all, 96 of 96 atoms, in 2 of 2 frames" in total
    assert f"a model with sel {needed_sel(frames, [2, 2])} would" in total


def test_a_fork_while_another_thread_runs_a_graph():
    program = f"""if True:
        import os, signal, threading, numpy, dpsinter.runtime
        dp = dpsinter.runtime.load({str(FIXTURES / "exported/version-1.onnx")!r})
        positions = 3.0 * numpy.array(list(numpy.ndindex(3, 4, 4)))
        energy = lambda: dp.eval(positions, None, [0] * 48)[0]
        first, done = energy(), threading.Event()
        def repeat():
            while not done.is_set():
                energy()
        threading.Thread(target=repeat).start()
        statuses = []
        for _ in range(5):
            done.wait(0.02)
            if os.fork() == 0:
                signal.alarm(20)
                os._exit(int(not numpy.allclose(energy(), first)))
            statuses.append(os.wait()[1])
        done.set()
        assert statuses == [0] * 5, statuses
    """
    run(BIN / "python", "-c", program)


@pytest.mark.parametrize("suffix", FORMATS)
def test_files_of_the_first_version_still_run(suffix):
    potential = runtime.load(FIXTURES / f"exported/version-1.{suffix}")
    check_float32(potential, alloy(), alloy().predict())


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_docs_list_the_operators(suffix, tmp_path):
    from mindspore.train.mind_ir_pb2 import ModelProto

    used = set()
    for model in (MODELS / "gelu/model.pb", MODELS / "tabulated/model.pb"):
        path = export(model, tmp_path / f"m.{suffix}", "--precision", "mixed")
        if suffix == "onnx":
            used |= {node.op_type for node in onnx.load(path).graph.node}
        else:
            used |= {one.op_type for one in ModelProto.FromString(path.read_bytes()).primitives}
    line = re.search(rf"(?im)^\| {suffix}.*", (ROOT / "docs/developers/graphs.md").read_text())[0]
    assert "MatMul" in used and used <= set(re.findall(r"`(\w+)`", line))


def errors_with_forced_rounding(path, model, frame):
    """ONNX's reference evaluator computes in the types that the graph states."""
    file = onnx.load(path)
    record = json.loads(file.metadata_props[0].value)
    layout = (record[key] for key in ("ntypes", "rcut", "sel", "max_neighbors"))
    types, none = frame.types.astype(np.int32), np.zeros(0)
    offsets, neighbors, *_ = _native.fill_slots(
        *layout, frame.positions, types, frame.cell.tolist(), [True] * 3, none, none
    )
    inputs = {"offsets": offsets.astype("f4"), "neighbors": neighbors.astype("i4"), "types": types}
    energy, forces = onnx.reference.ReferenceEvaluator(file).run(["energy", "forces"], inputs)
    exact = frame.predict(model)
    return rms(forces - exact.forces), abs(energy.item() - exact.energy) / len(types)


def test_the_printed_error_is_that_of_forced_rounding(tmp_path):
    system = MODELS / "plain/reference/small-cell"
    frame, _ = labelled(system)
    one = tmp_path / "one"
    (one / "set.000").mkdir(parents=True)
    np.savetxt(one / "type.raw", frame.types, fmt="%d")
    np.save(one / "set.000/box.npy", frame.cell.reshape(1, 9))
    np.save(one / "set.000/coord.npy", frame.positions.reshape(1, -1))
    found = transfer(PLAIN, tmp_path / "m.onnx", "--data", one)
    force, _ = errors_with_forced_rounding(tmp_path / "m.onnx", PLAIN, frame)
    assert force > 1e-6
    assert found["errors"]["force"]["rmse"] == pytest.approx(force, rel=0.25)


@corpus
@pytest.mark.parametrize("name", ["benchmark/water", "published/al"])
def test_mixed_precision_stays_close(name, tmp_path):
    model = SHARED / "corpus" / name / "model.pb"
    systems = [path.parent for path in model.parent.glob("reference/*/type.raw")]
    system = max(sorted(systems), key=lambda one: len(labelled(one)[0].types))
    frame, expected = labelled(system)
    atoms = len(frame.types)
    for suffix in (*FORMATS, "dps"):
        path = tmp_path / f"m.{suffix}"
        flags = {"mindir": ["--max-atoms", atoms, "--data", system], "dps": ["--data", system]}
        found = transfer(model, path, *flags.get(suffix, []))
        assert len(found["float16"]) > len(found["float32"])
        assert found["errors"]["force"]["rmse"] < 5e-3
        assert found["errors"]["energy_per_atom"]["rmse"] < 1e-3
        energy, forces, *_ = evaluate((DeepPot if suffix == "dps" else runtime.load)(path), frame)
        assert rms(forces[0] - expected.forces) < 5e-3
        assert abs(energy.item() - expected.energy) < 1e-3 * atoms
    force, energy = errors_with_forced_rounding(tmp_path / "m.onnx", model, frame)
    assert force < 5e-3 and energy < 1e-3


@pytest.mark.parametrize("suffix", [*FORMATS, "dps"])
def test_a_transferred_model_is_refused(suffix, tmp_path):
    path = tmp_path / f"m.{suffix}"
    transfer(PLAIN, path)
    words = "transfer-to-ascend", "mix_precision", "-i", path, "-o", tmp_path / "again.onnx"
    assert "already been transferred" in dpsinter(*words, check=False)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_overflow_is_an_error(suffix, tmp_path):
    potential = runtime.load(
        export(PARAMS, tmp_path / f"m.{suffix}", "--precision", "mixed", "--max-atoms", 2)
    )
    pair = [[0, 0, 0], [0, 0, 2.5]], None, [0, 1]
    assert np.isfinite(potential.eval(*pair, fparam=[0, 0], aparam=[0])[0])
    with pytest.raises(Error, match="overflow of float16"):
        potential.eval(*pair, fparam=[1e12, 0], aparam=[0])


def test_a_training_script_supplies_frames(work):
    script = {"model": "unread", "training": {"training_data": {"systems": str(work / "data")}}}
    (work / "input.json").write_text(json.dumps(script))
    found = transfer(PLAIN, work / "m.onnx", "-t", work / "input.json", "-c", "unused")
    assert found["measured_on"] == "data"
    assert transfer(COPPER, work / "m.onnx")["measured_on"] == "probes"


@pytest.mark.parametrize(("suffix", "target"), [("onnx", "native"), ("mindir", "ascend")])
def test_training_exports_either_format(suffix, target, work):
    training = Run(work / "run")
    recipe = {"algorithms": ["half"], "target": target, "export_path": f"out.{suffix}"}
    (training / "recipe.json").write_text(json.dumps(recipe | {"export_max_atoms": 16}))
    training.train("--recipe", "recipe.json").call("freeze", "-o", "trained.dps")
    frame = alloy((2, 2, 1))
    forces = evaluate(runtime.load(training / f"out.{suffix}"), frame)[1][0]
    assert rms(forces - frame.predict(training / "trained.dps").forces) < 5e-3
    assert (b'"precision":"mixed"' in (training / f"out.{suffix}").read_bytes()) == (
        target == "ascend"
    )


def test_a_recipe_for_ascend_makes_a_transferred_model_that_replays(work):
    training = Run(work / "run")
    recipe = {"algorithms": [], "target": "ascend", "export_path": "a.dps"}
    (training / "recipe.json").write_text(json.dumps(recipe))
    assert "rounding forced" in training.train("--recipe", "recipe.json").output
    training.call("compress", "-i", PLAIN, "-o", "b.dps", "--recipe", "a.dps")
    for name in ("a.dps", "b.dps"):
        assert b'"F16"' in (training / name).read_bytes()
        words = "transfer-to-ascend", "mix_precision", "-i", name
        assert "already been transferred" in training.call(*words, check=False)


def test_the_gap_to_coarse_tables_is_reported(work):
    coarse = work / "coarse.dps"
    compress(PLAIN, coarse, recipe=[{"name": "tabulate", "order": 4, "tolerance": 0.01}])
    found = report("export", "-m", coarse, "-o", work / "m.onnx", "--data", work / "data")
    assert found["table_errors"]["force"]["rmse"] > 10 * found["errors"]["force"]["rmse"]


def test_training_refuses_an_export_before_it_starts(work):
    training = Run(work / "run", model__descriptor={"type": "se_e2_r", "rcut": 4.0, "neuron": [4]})
    (training / "recipe.json").write_text('{"algorithms": [], "export_path": "out.onnx"}')
    assert "se_e2_r cannot be exported" in training.refusal("--recipe", "recipe.json")
    (training / "recipe.json").write_text('{"algorithms": [], "export_path": "out.onxx"}')
    assert "must end in .dps, .onnx" in training.refusal("--recipe", "recipe.json")
    assert not list(training.folder.glob("*ckpt*"))


def test_bad_files_and_providers(tmp_path):
    graph = export(PLAIN, tmp_path / "m.onnx")
    assert runtime.load(graph, providers="CPUExecutionProvider").get_ntypes() == 2
    with pytest.raises(Error, match="has no 'NoSuchProvider'"):
        runtime.load(graph, providers=["NoSuchProvider"])
    with pytest.raises(Error, match="model.pb: it is not ONNX or MindIR"):
        runtime.load(PLAIN)
    whole = graph.read_bytes()
    for data, cause in [
        (whole[: len(whole) // 2], "cannot open it"),
        (whole.replace(b'"version":1', b'"version":2'), "a newer dpsinter"),
        (whole.replace(b'"sel":', b'"sal":'), "description is corrupt"),
        (whole.replace(b'"dim_fparam":0', b'"dim_fparam":1'), "inputs have the shapes"),
    ]:
        graph.write_bytes(data)
        with pytest.raises(Error, match=cause):
            runtime.load(graph)
    assert "must end in .onnx" in dpsinter("export", "-m", PLAIN, "-o", tmp_path / "m", check=False)
