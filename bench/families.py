"""Models of the other families, each as both of DeePMD-kit's back ends run it at their best."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prepare import DP, SHARED, Case, run, training_script

SUFFIXES = {"tf": ".pb", "pt": ".pth"}
WATER = SHARED / "data/water"


def attention_model(layers: int) -> dict[str, Any]:
    """The widths of DeePMD-kit's water examples."""
    descriptor = {"type": "se_atten_v2", "sel": 120, "rcut": 6.0, "rcut_smth": 0.5}
    descriptor |= {"neuron": [25, 50, 100], "axis_neuron": 16, "attn": 128, "attn_layer": layers}
    fitting = {"neuron": [240, 240, 240], "resnet_dt": True}
    both = {"precision": "float32", "seed": 1}
    return {"type_map": ["O", "H"], "descriptor": descriptor | both, "fitting_net": fitting | both}


@dataclass
class Trained(Case):
    """A model that one back end trains briefly. The time depends on its shape alone."""

    backend: str
    layers: int

    def theirs(self, precision: str) -> Path:
        dp = [DP, f"--{self.backend}"]
        if not self.model.exists():
            print(f"training {self.name} with DeePMD-kit", flush=True)
            script = training_script(attention_model(self.layers), WATER / "data_0", 1e-3, 40)
            (self.folder / "input.json").write_text(json.dumps(script))
            run(*dp, "train", "input.json", cwd=self.folder)
            run(*dp, "freeze", "-o", self.model, cwd=self.folder)
        # Under attention layers, PyTorch still compresses the type embedding.
        if self.layers > 0 and self.backend == "tf":
            return self.model
        output = self.model.with_stem("compressed")
        if not output.exists():
            run(*dp, "compress", "-i", self.model, "-o", output, cwd=self.folder)
        return output


@dataclass
class Converted(Case):
    """A published graph in float32, moved to PyTorch."""

    graph: Case

    def theirs(self, precision: str) -> Path:
        output = self.folder / "compressed.pth"
        if not output.exists():
            self.graph.theirs(precision)
            frozen = self.graph.folder / precision / "frozen.pb"
            run(DP, "convert-backend", frozen, "model.pth", cwd=self.folder)
            flags = ["-i", "model.pth", "-o", output, "-t", frozen.with_name("input.json")]
            run(DP, "--pt", "compress", *flags, cwd=self.folder)
        return output


def families() -> dict[str, list[Case]]:
    """For each model, its form on each back end."""
    if not (SHARED / "corpus").exists():
        return {}
    folder = SHARED / "corpus/published/mo-hybrid"
    shape = (folder / "model.pb", folder / "reference/bulk", (3, 2, 2))
    graph = Case("mo-hybrid-tf", *shape)
    found = {"mo-hybrid": [graph, Converted("mo-hybrid-pt", *shape, graph)]}
    for layers, copies in ((0, (2, 2, 2)), (2, (2, 1, 1))):
        forms = found.setdefault(f"atten-{layers}", [])
        for backend, suffix in SUFFIXES.items():
            case = Trained(
                f"atten-{layers}-{backend}", Path(), WATER / "data_3", copies, backend, layers
            )
            case.model = case.folder / f"model{suffix}"
            forms.append(case)
    return found
