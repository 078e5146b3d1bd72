"""A plain se_e2_a model in PyTorch, from a .dps file, as a peer where there is no DeePMD-kit."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

CHUNK = 16384  # Centres at a time.


class TorchModel:
    """It has what the benchmark's models use. The caller compares its forces with DeePMD-kit's."""

    def __init__(self, path: Path, device: str) -> None:
        data = path.read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:start])
        self.about = json.loads(header.pop("__metadata__")["model"])
        [self.block] = self.about["descriptors"]
        self.device = device
        self.arrays = {}
        for name, entry in header.items():
            kind = {"F32": np.float32, "F64": np.float64}[entry["dtype"]]
            values = np.frombuffer(data[start:][slice(*entry["data_offsets"])], kind)
            self.arrays[name] = torch.tensor(values.reshape(entry["shape"]), device=device).float()

    def net(self, name: str, layers: list[dict[str, Any]], x: Tensor) -> Tensor:
        for index, layer in enumerate(layers):
            own = f"{name}.layer.{index}"
            y = x @ self.arrays[f"{own}.weight"] + self.arrays[f"{own}.bias"]
            y = y.tanh() if layer["activation"] == "tanh" else y
            y = y * self.arrays[f"{own}.timestep"] if f"{own}.timestep" in self.arrays else y
            if layer["residual"]:
                y = y + (x if x.shape == y.shape else torch.cat([x, x], -1))
            x = y
        return x

    def energy(self, centre: int, offsets: Tensor) -> Tensor:
        """`offsets` is [centre][slot][3]. An empty slot's is past the cutoff."""
        block, moments = self.block, []
        for type, own in enumerate(offsets.split(block["sel"], 1)):
            pair = block["pairs"][centre * len(block["sel"]) + type]
            r = own.norm(dim=-1, keepdim=True)
            u = (1 - (r - block["rcut_smth"]) / block["switch_width"]).clamp(0, 1)
            s = u**3 * (10 - 15 * u + 6 * u * u) / r
            x = (s - pair["mean"]) / pair["scalar_std"]
            layers = block["embeddings"][pair["embedding"]]["layers"]
            embedded = self.net(f"descriptor.0.embedding.{pair['embedding']}", layers, x)
            moments.append(embedded.mT @ torch.cat([x, own * s / r / pair["vector_std"]], -1))
        t = torch.stack(moments).sum(0) / block["normalization"]
        descriptor = (t @ t[:, : block["axis_neuron"]].mT).flatten(1)
        layers = self.about["fittings"][centre]["layers"]
        return self.net(f"fitting.{centre}", layers, descriptor).sum()

    def slots(self, coord: np.ndarray, box: np.ndarray, types: np.ndarray) -> np.ndarray:
        """[atom][slot]: the neighbour, or -1, and the three shifts of its cell."""
        reach = np.ceil(self.block["rcut"] * np.linalg.norm(np.linalg.inv(box), axis=0)).astype(int)
        sites = np.argwhere(np.ones((len(types), *(2 * reach + 1)))) - [0, *reach]
        places = coord[sites[:, 0]] + sites[:, 1:] @ box
        found = np.full((len(types), sum(self.block["sel"]), 4), -1)
        for atom, at in enumerate(coord):
            r = np.linalg.norm(places - at, axis=1)
            near = np.flatnonzero((r > 0) & (r < self.block["rcut"]))
            near = sites[near[r[near].argsort()]]
            for type, count in enumerate(self.block["sel"]):
                own = near[types[near[:, 0]] == type][:count]
                found[atom, sum(self.block["sel"][:type]) :][: len(own)] = own
        return found

    def prepare(self, coord: np.ndarray, box: np.ndarray, types: np.ndarray, copies: int) -> None:
        """Finds a supercell's neighbours, so that no step pays for that. Atoms are in the cell."""
        slots, cells = self.slots(coord, box, types), np.argwhere(np.ones((copies,) * 3))
        turns, cell = np.divmod(cells[:, None, None] + slots[..., 1:], copies)
        atoms = (cell @ [copies**2, copies, 1]) * len(types) + slots[..., 0].clip(0)
        shifts = np.where(slots[..., :1] < 0, 1e4, copies * turns @ box)
        atoms, shifts = (
            torch.tensor(one, device=self.device).flatten(0, 1) for one in (atoms, shifts)
        )
        self.chunks = []
        for type in np.unique(types):
            centres = torch.tensor(np.flatnonzero(np.tile(types, copies**3) == type))
            for own in centres.to(self.device).chunk(-(-len(centres) // CHUNK)):
                self.chunks.append((int(type), own, atoms[own], shifts[own]))
        self.compiled = torch.compile(self.energy, dynamic=False)

    def forces(self, coord: np.ndarray) -> np.ndarray:
        positions = torch.tensor(coord, device=self.device)
        forces = torch.zeros_like(positions)
        for type, centres, atoms, shifts in self.chunks:
            offsets = (
                (positions[atoms] + shifts - positions[centres, None]).float().requires_grad_()
            )
            gradient = torch.autograd.grad(self.compiled(type, offsets), offsets)[0].double()
            forces.index_add_(0, centres, gradient.sum(1))
            forces.index_add_(0, atoms.flatten(), -gradient.flatten(0, 1))
        return forces.cpu().numpy()
