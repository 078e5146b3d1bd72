"""What each algorithm gains and costs by itself, against tables alone."""

import json
from typing import Any

from prepare import DPSINTER, Case, run
from search import forces, given_and_unseen, rms
from timing import report, time_ours

STUDENT = {
    "descriptor": {"type": "se_e2_a", "sel": "auto:1.5", "neuron": [16, 16], "axis_neuron": 8},
    "fitting_net": {"neuron": [32, 32, 32]},
}
# Each has its algorithm, and its steps and learning rate if it trains.
RECIPES: dict[str, tuple[dict[str, Any], int, float]] = {
    "radial_rank 16": ({"name": "radial_rank", "rank": 16}, 0, 0),
    "low_rank 32": ({"name": "low_rank", "rank": 32}, 0, 0),
    "prune to 96 neurons": ({"name": "prune", "neurons": 96}, 0, 0),
    "prune to 32 channels, 8 axes": ({"name": "prune", "channels": 32, "axes": 8}, 0, 0),
    "prune gradually to 96": ({"name": "prune", "neurons": 96, "gradual": True}, 1000, 1e-3),
    "half, float16": ({"name": "half"}, 0, 0),
    "half, bfloat16": ({"name": "half", "dtype": "bfloat16"}, 0, 0),
    "quantize": ({"name": "quantize"}, 0, 0),
    "quantize, compensated": ({"name": "quantize", "method": "compensated"}, 0, 0),
    "quantize_aware": ({"name": "quantize_aware"}, 1000, 1e-5),
    "quantize, 4 bits": ({"name": "quantize", "bits": 4}, 0, 0),
    "quantize_aware, 4 bits": ({"name": "quantize_aware", "bits": 4}, 4000, 2e-4),
    "distil": ({"name": "distil", "student": STUDENT}, 10000, 5e-3),
}


def tabulate_algorithms(case: Case) -> None:
    plain, output, file = case.ours("float32"), case.folder / "one.dps", case.folder / "recipe.json"
    original = forces(case, case.model, "--precision", "float64")[:, 3:]
    system, _ = case.frame(case.copies)
    given = given_and_unseen(case)[0]
    for label, (algorithm, steps, rate) in RECIPES.items():
        tables = ["tabulate"] if algorithm["name"] == "quantize_aware" else []
        recipe: dict[str, Any] = {"algorithms": ["cast", *tables, algorithm]}
        if steps:
            recipe["training"] = {"steps": steps, "start_lr": rate}
        file.write_text(json.dumps(recipe))
        run(
            DPSINTER, "compress", "-i", case.model, "-o", output, "--recipe", file, "--data", *given
        )
        times = [time_ours(one, system, "--seconds", 0.3) for one in (plain, output) * 2]
        before, after = (min(t["best_microseconds_per_atom"] for t in times[i::2]) for i in (0, 1))
        report(
            f"{case.name}, {label}",
            f"{before / after:.2f}x",
            f"{output.stat().st_size / plain.stat().st_size:.0%} of the size; "
            f"{rms(forces(case, output)[:, 3:] - original):.2g} meV/Å",
        )
