"""Paths, frames and models for the tests of the installed package."""

import json
import os
import struct
import subprocess
import sys
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest

from dpsinter import DeepPot

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
MODELS = ROOT / "tests/fixtures/models"
PLAIN = MODELS / "plain/model.pb"  # Cu and Ag, with a cutoff of 4.6 Å.
PARAMS = MODELS / "params/model.pb"  # The same, with two fparam and one aparam.
COPPER = ROOT / "examples/copper/model.pb"
SHARED = ROOT / os.environ.get("DPSINTER_SHARED", "../shared")

needs_corpus = pytest.mark.skipif(
    not (SHARED / "corpus").exists(), reason="there is no corpus; set DPSINTER_SHARED"
)


def run(*command, check=True, timeout=120, **options):
    """Its `stdout` has standard error too. A hang is a failure."""
    done = subprocess.run(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout
    return done


def close(found, expected, tolerance=1e-8):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@dataclass
class Values:
    energy: float
    forces: np.ndarray
    virial: np.ndarray
    energies: np.ndarray = None
    virials: np.ndarray = None

    def check(self, expected, tolerance=1e-8):
        """Compares all that both have."""
        for name, value in vars(self).items():
            if value is not None and getattr(expected, name) is not None:
                close(value, getattr(expected, name), tolerance)

    def __add__(self, other):
        return Values(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __rmul__(self, factor):
        return Values(*(factor * value for value in vars(self).values()))


@dataclass
class Frame:
    cell: np.ndarray
    positions: np.ndarray
    types: np.ndarray
    parameters: dict = field(default_factory=dict)

    def predict(self, model=PLAIN, **parameters):
        """By the reference engine, which the C++ tests hold to DeePMD-kit's numbers."""
        e, f, v, ae, av = DeepPot(model, engine="reference").eval(
            self.positions, self.cell, self.types, atomic=True, **(self.parameters | parameters)
        )
        return Values(e[0, 0], f[0], v.reshape(3, 3), ae[0, :, 0], av.reshape(-1, 3, 3))

    def with_types(self, types):
        return replace(self, types=np.asarray(types))


def labelled(system, upright=False):
    """A system's first frame and DeePMD-kit's values, turned as LAMMPS needs if `upright`."""
    first = {path.stem: np.load(path)[0].astype(float) for path in system.glob("set.000/*.npy")}
    cell, turn = first["box"].reshape(3, 3), np.eye(3)
    if upright:
        turn, upper = np.linalg.qr(cell.T)
        turn = turn * np.sign(np.diag(upper))
    frame = Frame(
        None if (system / "nopbc").exists() else cell @ turn,
        first["coord"].reshape(-1, 3) @ turn,
        np.loadtxt(system / "type.raw", dtype=int, ndmin=1),
        {key: first[key] for key in ("fparam", "aparam") if key in first},
    )
    return frame, Values(
        first["energy"].item(),
        first["force"].reshape(-1, 3) @ turn,
        turn.T @ first["virial"].reshape(3, 3) @ turn,
        first["atom_ener"],
        turn.T @ first["atom_virial"].reshape(-1, 3, 3) @ turn,
    )


def alloy(copies=(3, 2, 2), seed=1):
    """Rattled fcc of types 0 and 1 in a triclinic cell."""
    random = np.random.default_rng(seed)
    basis = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2 + 0.2
    sites = (np.array(list(np.ndindex(*copies)))[:, None] + basis).reshape(-1, 3) / copies
    cell = 4.2 * np.array([[1, 0, 0], [0.09, 1, 0], [-0.05, 0.07, 1]]) * np.array(copies)[:, None]
    positions = sites @ cell + random.normal(0, 0.1, sites.shape)
    return Frame(cell, positions, random.integers(0, 2, len(sites)))


def edited_model(source, path, edit):
    """Writes `source` as .dps, after `edit(description, tensors)`."""
    run(BIN / "dpsinter", "convert-from", "auto", "-i", source, "-o", path)
    data = path.read_bytes()
    start = 8 + struct.unpack("<Q", data[:8])[0]
    header = json.loads(data[8:start])
    metadata = header.pop("__metadata__")
    tensors = {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])]).reshape(entry["shape"])
        for name, entry in header.items()
    }
    description = json.loads(metadata["model"])
    edit(description, tensors)

    metadata["model"] = json.dumps(description)
    checksum, header, body = (
        zlib.crc32((metadata["model"] + metadata.get("centres.model", "")).encode()),
        {},
        b"",
    )
    for name, tensor in sorted(tensors.items()):
        line = f"\n{name} F64 {','.join(map(str, tensor.shape))}\n"
        checksum = zlib.crc32(line.encode() + tensor.tobytes(), checksum)
        offsets = [len(body), len(body) + tensor.nbytes]
        header[name] = {"dtype": "F64", "shape": tensor.shape, "data_offsets": offsets}
        body += tensor.tobytes()
    text = json.dumps(header | {"__metadata__": metadata | {"checksum": f"crc32:{checksum:08x}"}})
    path.write_bytes(struct.pack("<Q", len(text)) + text.encode() + body)
    return path


def renamed_model(path, names):
    return edited_model(PLAIN, path, lambda description, _: description.update(type_map=names))


def default_fparam_model(path, values):
    """A model with no aparam, whose fparam may be left out."""
    source = params_model(path.with_suffix(".source.dps"), len(values), 0)
    return edited_model(source, path, lambda model, _: model.update(default_fparam=values))


def needed_sel(frames, model_sel, rcut=4.6):
    """The least `sel` that holds the neighbours in periodic frames, counted by brute force."""
    needed = np.array(model_sel)
    for frame in frames:
        shifts = (np.array(list(np.ndindex(5, 5, 5))) - 2) @ frame.cell
        apart = frame.positions[:, None, None] - frame.positions[None, :, None] + shifts
        distances = np.linalg.norm(apart, axis=3)
        images = np.count_nonzero((distances > 0) & (distances < rcut), axis=2)
        counts = [images[:, frame.types == type].sum(axis=1).max() for type in range(len(needed))]
        needed = np.maximum(needed, counts)
    return needed.tolist()


def small_sel_model(path):
    """PLAIN with a `sel` of [2, 2], which every atom of a solid overflows."""
    return edited_model(PLAIN, path, lambda model, _: model["descriptors"][0].update(sel=[2, 2]))


def params_model(path, fparam, aparam):
    """PARAMS with other numbers of parameters, which act through the weights of its three."""

    def edit(_, tensors):
        for type in range(2):
            weight = tensors[f"fitting.{type}.layer.0.weight"]
            rows = [*range(24), *[24, 25][:fparam], *[26, 25][:aparam]]
            tensors[f"fitting.{type}.layer.0.weight"] = weight[rows]
        for name, size in (("fparam", fparam), ("aparam", aparam)):
            for part, value in (("mean", 0.0), ("inverse_std", 0.01)):
                tensors[f"{name}.{part}"] = np.full(size, value)
                if size == 0:
                    del tensors[f"{name}.{part}"]

    return edited_model(PARAMS, path, edit)
