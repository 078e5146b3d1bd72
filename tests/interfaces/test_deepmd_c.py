"""libdeepmd_c.so, as it is installed. tests/peer compares it with DeePMD-kit's own."""

import ctypes
import json
from pathlib import Path

import numpy as np
import pytest
from support import (
    BIN,
    PARAMS,
    PLAIN,
    SHARED,
    Values,
    alloy,
    close,
    needs_corpus,
    renamed_model,
    run,
)

from deepmd_c import Library, with_ghosts


def library_of(program):
    return Path(json.loads(run(program, "info", "--json").stdout)["deepmd_c_library"])


@pytest.fixture(scope="module")
def library():
    return Library(library_of(BIN / "dpsinter"))


@pytest.fixture(scope="module")
def five_calls(prefix, tmp_path_factory):
    folder, program = library_of(prefix / "bin/dpsinter").parent, tmp_path_factory.mktemp("f") / "a"
    assert folder.is_relative_to(prefix) and not list(prefix.glob("lib*/libdeepmd*"))
    source = Path(__file__).with_name("five_calls.f90")
    run("gfortran", source, "-L", folder, "-ldeepmd_c", f"-Wl,-rpath,{folder}", "-o", program)

    def call(model, cell, positions, **options):
        rows = [" ".join(map(str, np.ravel(values))) for values in (cell, positions)]
        text = f"{model}\n{len(positions)} {rows[0]}\n{rows[1]}\n"
        return run(program, input=text, **options).stdout

    return call


def as_values(arrays, row=0):
    energy, forces, virial, energies, virials = (array[row] for array in arrays)
    shaped = forces.reshape(-1, 3), virial.reshape(3, 3), energies, virials.reshape(-1, 3, 3)
    return Values(energy, *shaped)


@needs_corpus
def test_cp2ks_calls_give_the_energy_of_its_tungsten_test(five_calls):
    """The structure is A15, at the four decimals of that test, whose tolerance is 1e-6."""
    half, low, high = 2.5311, 1.2656, 3.7967
    chains = [np.roll([x, 0, half], -turn) for turn in range(3) for x in (low, high)]
    model = SHARED / "corpus/published/w-hybrid/model.pb"
    found = five_calls(model, 5.06227038 * np.eye(3), [*chains, [0] * 3, [half] * 3])
    close(float(found) / -3.760691212989066, 1, 1e-6)


def test_a_caller_that_does_not_ask_after_computing_gets_nan_and_a_message(five_calls):
    frame = alloy((2, 2, 1))
    frame = frame.with_types(0 * frame.types)
    found = five_calls(PLAIN, frame.cell, frame.positions)
    close(float(found) * 27.2113838565563, frame.predict().energy)
    said = five_calls(PLAIN, frame.cell, [[1, 2, 3], [1, 2, 3]])
    assert "NaN" in said and f"error: {PLAIN}: " in said and "same point" in said
    said = five_calls("absent.pb", frame.cell, frame.positions, check=False)
    assert "error: absent.pb: " in said and "did not load" in said


@pytest.mark.parametrize(("dtype", "mark"), [(np.float64, ""), (np.float32, "f")])
def test_frames_with_their_own_types_and_parameters_from_a_model_in_memory(library, dtype, mark):
    contents = PARAMS.read_bytes()
    model = library.new("DeepPotWithParam2", b"no such file", 0, contents, len(contents))
    assert library.text("DeepPotCheckOK", model) == ""
    assert library.text("DeepBaseModelGetTypeMap", model) == "Cu Ag"
    frames = [alloy((2, 2, 1), seed) for seed in (1, 2)]
    fparam, aparam = np.array([[0.25, 1], [2, 0.5]]), np.arange(32).reshape(2, 16, 1) / 16
    positions, cells = ([getattr(one, key) for one in frames] for key in ("positions", "cell"))
    types = np.array([one.types for one in frames], np.int32)
    positions, *rest = (np.array(one, dtype) for one in (positions, cells, fparam, aparam))
    inputs = 2, 16, positions, types, *rest
    name = f"DeepPotComputeMixedType{mark}"
    found = library.results(name, model, *inputs, rows=2, atoms=16, dtype=dtype)
    for row, frame in enumerate(frames):
        expected = frame.predict(PARAMS, fparam=fparam[row], aparam=aparam[row])
        as_values(found, row).check(expected, 1e-4 if mark else 1e-8)


def test_a_list_is_indexed_by_position_and_must_have_every_atom(library):
    frame, model = alloy((2, 2, 2)), library.new("DeepPot", bytes(PLAIN))
    positions, owners, lists = with_ghosts(frame.cell, frame.positions, 5)
    order = np.random.default_rng(1).permutation(32)

    def compute(centres, kind="Nlist"):
        marked = [np.add(lists[i], 1 << 30) for i in centres]
        neighbors = library.neighbor_list(centres, marked, kind)
        atoms, types = len(owners), frame.types[owners].astype(np.int32)
        inputs = atoms, positions, types, None, atoms - 32, neighbors, 0
        return as_values(library.results("DeepPotComputeNList", model, *inputs, atoms=atoms))

    found, forces = compute(order), np.zeros((32, 3))
    np.add.at(forces, owners, found.forces)
    Values(found.energy, forces, found.virial, found.energies[:32]).check(frame.predict())
    assert np.isnan(compute(order[1:]).forces).all()
    assert f"lacks the local atom {order[0]}" in library.text("DeepPotCheckOK", model)
    assert library.text("DeepPotCheckOK", model) == ""
    compute(order, "Nlist_comm")
    assert "pair_style hybrid" in library.text("DeepPotCheckOK", model)


def test_what_cannot_be_run_says_so_through_check_ok(library, tmp_path):
    spin = library.new("DeepSpin", bytes(PLAIN))
    library.call("DeepSpinCompute2", spin)
    assert "models with spin" in library.text("DeepSpinCheckOK", spin)
    assert "energy" in library.text("DeepTensorCheckOK", library.new("DeepTensor", bytes(PLAIN)))
    swapped = renamed_model(tmp_path / "swapped.dps", ["Ag", "Cu"])
    committee = library.new(
        "DeepPotModelDevi", (ctypes.c_char_p * 2)(bytes(PLAIN), bytes(swapped)), 2
    )
    assert "in the same order" in library.text("DeepPotModelDeviCheckOK", committee)
