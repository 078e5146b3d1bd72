"""Times the peer in float32 on a supercell, and prints µs per atom per step and what the peer was.

Usage: gpu_peer.py MODEL.dps SYSTEM COPIES [GRAPH.pb]. The peer is DeePMD-kit on the float32 graph,
compressed, if there are both, and otherwise compiled PyTorch. GPU_CHECK_PEER=torch chooses that.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np


def deepmd(graph: Path, box: np.ndarray, types: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    from deepmd.infer import DeepPot

    small = Path("compressed.pb")
    if not small.exists():
        command = [sys.executable, "-m", "deepmd", "compress", "-i", str(graph), "-o", str(small)]
        subprocess.run(command, check=True, stdout=sys.stderr)
    potential = DeepPot(small)
    return lambda coord: potential.eval(coord.reshape(1, -1), box.reshape(1, 9), types)[1][0]


def main() -> None:
    system, copies = Path(sys.argv[2]), int(sys.argv[3])
    box, coord, labels = (
        np.load(system / f"set.000/{name}.npy")[0].astype(float).reshape(-1, 3)
        for name in ("box", "coord", "force")
    )
    coord = (coord @ np.linalg.inv(box) % 1) @ box
    types = np.loadtxt(system / "type.raw", dtype=int)
    positions = ((np.argwhere(np.ones((copies,) * 3)) @ box)[:, None] + coord).reshape(-1, 3)
    if sys.argv[4:] and find_spec("deepmd") and os.environ.get("GPU_CHECK_PEER") != "torch":
        import tensorflow

        on_gpu = bool(tensorflow.config.list_physical_devices("GPU"))
        name = "DeePMD-kit, compressed"
        step = deepmd(Path(sys.argv[4]), copies * box, np.tile(types, copies**3))
    else:
        import torch
        from torch_model import TorchModel

        on_gpu = torch.cuda.is_available()
        name = "compiled PyTorch, with no tables and no neighbour search"
        model = TorchModel(Path(sys.argv[1]), "cuda" if on_gpu else "cpu")
        model.prepare(coord, box, types, copies)
        step = model.forces

    error = np.abs(step(positions) - np.tile(labels, (copies**3, 1))).max()
    if not error < 1e-3 * max(1, labels.std()):
        sys.exit(f"{name}: its forces are off by {error:.1e} eV/Å, so it is not the same model")
    times: list[float] = []
    while sum(times) < 1 or len(times) < 3:
        start = time.perf_counter()
        step(positions)
        times.append(time.perf_counter() - start)
    print(f"{1e6 * min(times) / len(positions):.4g} {name}{'' if on_gpu else ', ON THE CPU'}")


if __name__ == "__main__":
    main()
