"""Times DeePMD-kit on one frame, in a process of its own, and prints the result as JSON.

Usage: peer.py MODEL FRAME.npz SECONDS [RESULT.npy]. With zero seconds it stops at the first result.
"""

import json
import statistics
import sys
import time

import numpy as np
from deepmd.infer import DeepEval, DeepPot


def main() -> None:
    model, frame_path, seconds = sys.argv[1], sys.argv[2], float(sys.argv[3])
    frame = dict(np.load(frame_path))
    potential = DeepEval(model, auto_batch_size=False)

    def step() -> np.ndarray:
        return potential.eval(frame["coord"], frame["box"], frame["types"])[
            1 if isinstance(potential, DeepPot) else 0
        ]

    forces = step()
    if seconds == 0:
        return
    np.save(sys.argv[4], forces)
    step()
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.process_time()
        step()
        times.append(time.process_time() - start)
    per_atom = 1e6 * statistics.median(times) / len(frame["types"])
    print(json.dumps({"microseconds_per_atom": per_atom}))


if __name__ == "__main__":
    main()
