"""The commands and the .dps file against real DeePMD-kit, NumPy and safetensors."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

ROOT = Path(__file__).resolve().parents[2]
DPSINTER = ROOT / "build/bin/dpsinter"
DP = Path(sys.executable).parent / "dp"
MODEL = ROOT / "tests/fixtures/models/plain/model.pb"
DATA = MODEL.parent / "reference/small-cell"


def run(folder, *command):
    folder.mkdir(exist_ok=True)
    subprocess.run([str(word) for word in command], cwd=folder, check=True, capture_output=True)
    return folder


def both(tmp_path, *arguments):
    return run(tmp_path / "ours", DPSINTER, *arguments), run(tmp_path / "theirs", DP, *arguments)


def assert_same_table(ours, theirs, **tolerance):
    def headers(path):
        return [line.split() for line in path.read_text().splitlines() if line.startswith("#")]

    assert headers(ours) == headers(theirs)
    np.testing.assert_allclose(np.loadtxt(ours), np.loadtxt(theirs), **tolerance)


def test_safetensors_opens_a_model_and_the_checksum_is_as_documented(tmp_path):
    run(tmp_path, DPSINTER, "compress", "-i", MODEL, "-o", "model.dps")
    with safe_open(tmp_path / "model.dps", "numpy") as file:
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
    assert json.loads(metadata["model"])["type_map"] == ["Cu", "Ag"]
    assert tensors["fitting.0.layer.0.weight"].dtype == np.float32
    crc = zlib.crc32(metadata["model"].encode())
    for name, tensor in tensors.items():
        line = f"\n{name} F{8 * tensor.itemsize} {','.join(map(str, tensor.shape))}\n"
        crc = zlib.crc32(line.encode() + tensor.tobytes(), crc)
    assert metadata["checksum"] == f"crc32:{crc:08x}"


def test_detail_files(tmp_path):
    ours, theirs = both(tmp_path, "test", "-m", MODEL, "-s", DATA, "-d", "out")
    names = sorted(path.name for path in theirs.glob("out.*"))
    assert sorted(path.name for path in ours.glob("out.*")) == names
    for name in names:
        assert_same_table(ours / name, theirs / name, atol=1e-8)


def test_descriptors(tmp_path):
    ours, theirs = both(tmp_path, "eval-desc", "-m", MODEL, "-s", DATA)
    name = "desc/small-cell.npy"
    np.testing.assert_allclose(np.load(ours / name), np.load(theirs / name), atol=1e-9, strict=True)


@pytest.mark.parametrize("flags", ["-f 5 --atomic --relative 0.3", "--real_error --relative 1"])
def test_model_deviation(tmp_path, other_model, flags):
    ours, theirs = both(
        tmp_path, "model-devi", "-m", MODEL, other_model, "-s", DATA, *flags.split()
    )
    assert np.loadtxt(ours / "model_devi.out", ndmin=2)[0, 4] > 1e-5
    assert_same_table(ours / "model_devi.out", theirs / "model_devi.out", rtol=1e-5, atol=1e-9)
