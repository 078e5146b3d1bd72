"""Makes the benchmark's inputs: frames, and each model as both programs compress it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SHARED = (ROOT / os.environ.get("DPSINTER_SHARED", "../shared")).resolve()
WORK = ROOT / "build" / "bench-work"
DPSINTER = ROOT / "build" / "bin" / "dpsinter"
DP = Path(sys.executable).parent / "dp"


def run(*command: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Returns a command's output, or ends the benchmark with its messages."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def training_script(model: dict[str, Any], system: Path, rate: float, steps: int) -> dict[str, Any]:
    return {
        "model": model,
        "learning_rate": {"type": "exp", "start_lr": rate, "stop_lr": rate / 10},
        "loss": {"type": "ener"},
        "training": {
            "training_data": {"systems": [str(system)], "batch_size": 1},
            "numb_steps": steps,
            "seed": 1,
        },
    }


@dataclass
class Case:
    name: str
    model: Path
    system: Path
    copies: tuple[int, int, int]

    @property
    def folder(self) -> Path:
        path = WORK / self.name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def frame(self, copies: tuple[int, int, int]) -> tuple[Path, Path]:
        """The first frame's supercell, as a deepmd/npy system and as an .npz file."""
        box = np.load(self.system / "set.000/box.npy")[0].astype(float).reshape(3, 3)
        coord = np.load(self.system / "set.000/coord.npy")[0].astype(float).reshape(-1, 3)
        types = np.loadtxt(self.system / "type.raw", dtype=int)
        shifts = np.array(list(np.ndindex(*copies))) @ box
        coord = (shifts[:, None] + coord).reshape(1, -1)
        box = (box * np.array(copies)[:, None]).reshape(1, 9)
        types = np.tile(types, len(shifts))

        system = self.folder / f"{len(types)}-atoms"
        (system / "set.000").mkdir(parents=True, exist_ok=True)
        np.save(system / "set.000/box.npy", box)
        np.save(system / "set.000/coord.npy", coord)
        np.savetxt(system / "type.raw", types, fmt="%d")
        (system / "type_map.raw").write_text((self.system / "type_map.raw").read_text())
        np.savez(system.with_suffix(".npz"), coord=coord, box=box, types=types)
        return system, system.with_suffix(".npz")

    def ours(self, precision: str) -> Path:
        output = self.folder / f"{precision}.dps"
        run(DPSINTER, "compress", "-i", self.model, "-o", output, "--precision", precision)
        return output

    def theirs(self, precision: str) -> Path:
        """DeePMD-kit's compressed form. It is slow to make, so it is kept between runs."""
        output = self.folder / f"{precision}-compressed.pb"
        if output.exists():
            return output
        print(f"compressing {self.name} in {precision} with DeePMD-kit", flush=True)
        work = self.folder / precision
        work.mkdir(exist_ok=True)
        stored = {"float64": self.model, "float32": self.model.with_name("model-float32.pb")}
        source = stored[precision]
        if not stored["float32"].exists():
            source = self._refreeze(precision, work)
        run(DP, "compress", "-i", source, "-o", "compressed.pb", cwd=work)
        return (work / "compressed.pb").rename(output)

    def _refreeze(self, precision: str, work: Path) -> Path:
        """Gives a published model the precision and the training script that dp compress needs."""
        shown = json.loads(run(DPSINTER, "show", self.model, "--json"))
        layers = ("neuron", "activation_function", "resnet_dt")
        shape = ("type", "sel", "rcut", "rcut_smth", "axis_neuron")
        blocks = [
            {key: block[key] for key in shape + layers if key in block} | {"precision": precision}
            for block in shown["descriptor"]
        ]
        fitting = {key: shown["fitting_net"][key] for key in layers}
        model = {
            "type_map": shown["type_map"],
            "descriptor": {"type": "hybrid", "list": blocks} if blocks[1:] else blocks[0],
            "fitting_net": fitting | {"precision": precision},
        }
        script = training_script(model, self.system, 1e-30, 1)
        (work / "input.json").write_text(json.dumps(script))
        run(DP, "train", "input.json", "--init-frz-model", self.model, cwd=work)
        run(DP, "freeze", "-o", "frozen.pb", cwd=work)
        return work / "frozen.pb"


def cases() -> list[Case]:
    corpus = SHARED / "corpus"
    if not corpus.exists():
        print("There is no corpus (set DPSINTER_SHARED), so this times the example model.")
        example = ROOT / "examples" / "copper"
        return [Case("copper", example / "model.pb", example / "data", (4, 4, 3))]
    water = Case(
        "water", corpus / "benchmark/water/model.pb", SHARED / "data/water/data_3", (2, 2, 2)
    )
    published = [corpus / "published" / name for name in ("al", "mo")]
    return [water] + [
        Case(p.name, p / "model.pb", p / "reference/bulk", (3, 2, 2)) for p in published
    ]
