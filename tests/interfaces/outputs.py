"""Small models of each output, with DeePMD-kit's predictions for one frame."""

import numpy as np
from support import ROOT, Frame, alloy

HEADS = ROOT / "tests/fixtures/heads"
DIPOLE = HEADS / "dipole/model.pb"  # Cu and Au have one, and Ag has none.
DPLR = HEADS / "dplr/model.pb"
MULTI_TASK = HEADS / "multi-task/model.pt"
ELEMENTS = ["Cu", "Ag", "Au"]


def reference(folder):
    """The arguments of `eval`, and the arrays."""
    arrays = {path.stem: np.load(path) for path in folder.glob("set.000/*.npy")}
    return (arrays["coord"], arrays["box"], np.loadtxt(folder / "type.raw", dtype=int)), arrays


def ternary(copies=(2, 2, 1), seed=0):
    frame = alloy(copies, seed)
    types = np.random.default_rng(0).permutation(len(frame.types)) % 3
    return Frame(frame.cell, frame.positions, types)


def write_frames(folder, count, label=lambda *_: {}, copies=(2, 2, 1)):
    """`label` takes the arguments of `eval`, and returns arrays by name."""
    frames = [ternary(copies, seed) for seed in range(count)]
    coord, box = np.array([f.positions for f in frames]), np.array([f.cell for f in frames])
    (folder / "set.000").mkdir(parents=True)
    for name, array in ({"coord": coord, "box": box} | label(coord, box, frames[0].types)).items():
        np.save(folder / f"set.000/{name}.npy", array.reshape(count, -1))
    np.savetxt(folder / "type.raw", frames[0].types, fmt="%d")
    (folder / "type_map.raw").write_text("\n".join(ELEMENTS))
    return folder
