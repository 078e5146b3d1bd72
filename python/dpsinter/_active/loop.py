"""Each round trains a student, lets it explore, tests it on fresh frames, and labels novel ones."""

import gc
import hashlib
import logging
import math
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms

from dpsinter import _native
from dpsinter._active import explore
from dpsinter._active.labels import Labels, key_of, replace_text
from dpsinter._active.report import to_html
from dpsinter._active.student import SIZES, Student, train
from dpsinter._active.teacher import Teacher
from dpsinter._native import Error

log = logging.getLogger("dpsinter")

FIRST_LABELS, TEST_LABELS, NOVEL_LABELS = 16, 8, 32
MOST_STARTS = 16
# All runs of a round together have this many stretches, and each at least the second number.
ROUND_STRETCHES, LEAST_STRETCHES = 320, 20
# With no limit given, the student's force error must be this share of the RMS force.
USUAL_SHARE = 0.05
# A student whose error is over this share is refused.
RUINED_SHARE = 0.25
# A larger student must have at most this share of a smaller one's error to replace it.
WORTH_GROWING = 0.85
# This stands for the frames of a user's run, where the structures have their numbers.
GIVEN_FRAMES = "run"
# With so short a reach most frames have some novel atoms, which ranks them.
RANKING_REACH = 0.5


@dataclass
class Job:
    structures: list[Atoms]
    frames: list[Atoms]  # These are from a user's run, and the most novel of them are labelled.
    temperatures: list[float]
    pressures: list[float]
    threads: int | None
    allow_large_error: bool
    output: Path
    labels: Path
    report: Path | None
    max_force_error: float | None = None
    max_labels: int = 300
    time_limit: float | None = None
    # The benchmark turns this off, to measure what the choice by novelty gains.
    by_novelty: bool = True

    def __post_init__(self) -> None:
        self.temperatures = list(dict.fromkeys(self.temperatures))

    def test_labels(self) -> int:
        """Each structure is tested at each temperature, on as many frames as the others."""
        conditions = max((len(self.structures) + bool(self.frames)) * len(self.temperatures), 1)
        return conditions * math.ceil(TEST_LABELS / conditions)

    def check(self) -> None:
        for name, values, least, most in (
            ("temperature", self.temperatures, 1, 1e5),
            ("pressure", self.pressures, -100, 1e4),
            (
                "max_force_error",
                [1 if self.max_force_error is None else self.max_force_error],
                1e-6,
                100,
            ),
            ("max_labels", [self.max_labels], FIRST_LABELS + self.test_labels(), 1e6),
            ("time_limit", [1 if self.time_limit is None else self.time_limit], 1e-3, 1e9),
            ("the number of temperatures", [len(self.temperatures)], 1, 16),
            ("the number of structures", [len(self.structures)], 1, MOST_STARTS),
        ):
            for value in values:
                if not least <= value <= most:
                    raise Error(f"{name} is {value:g}, expected {least:g} to {most:g}")

    def name(self) -> str:
        parts = [*map(key_of, self.structures + self.frames), self.temperatures, self.pressures]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


class Learner:
    def __init__(self, job: Job, labels: Labels, work: Path) -> None:
        self.job, self.labels, self.work = job, labels, work
        self.starts = [explore.as_start(atoms) for atoms in job.structures]
        # A condition is a structure at a temperature, and has a run for each pressure.
        self.conditions = {
            (str(number), temperature): explore.runs_for(start, temperature, job.pressures)
            for number, start in enumerate(self.starts, 1)
            for temperature in job.temperatures
        }
        self.random = np.random.default_rng(len(labels.frames))
        self.begun = time.monotonic()
        self.rounds: list[dict[str, Any]] = []
        self.size = min(max(labels.student_size, 0), len(SIZES) - 1)
        self.may_grow_at = 4 * FIRST_LABELS

    @property
    def runs(self) -> list[explore.Run]:
        return [run for runs in self.conditions.values() for run in runs]

    def run(self) -> dict[str, Any]:
        self.labels.add(explore.rattled(self.starts, FIRST_LABELS))
        if (missing := -self._spare_labels()) > 0:
            raise Error(
                f"this job has asked about {self.labels.calls} frames, which leaves too few to "
                f"test a student; raise --max-labels to {self.job.max_labels + missing} or more"
            )
        student = self._train(self.size)
        if self.job.frames:
            self._learn_given_frames(student)
            student = self._train(self.size)
        while True:
            self._explore(student)
            student = self._test(student)
            if reason := self._reason_to_stop():
                return self._finish(student, reason)
            self.labels.add(
                self._until_late(self._sample(self._spare_labels(), self.job.by_novelty))
            )
            student = self._train(self.size)

    def _seconds(self) -> float:
        return time.monotonic() - self.begun

    def _is_late(self) -> bool:
        return self._seconds() > (self.job.time_limit or math.inf)

    def _until_late(self, frames: Iterable[Atoms]) -> Iterator[Atoms]:
        return (atoms for atoms in frames if not self._is_late())

    def _spare_labels(self) -> int:
        """Leaves enough for the next test. Rounds grow with the labels, so that they stay few."""
        left = self.job.max_labels - self.labels.calls - self.job.test_labels()
        usual = max(NOVEL_LABELS, len(self.labels.frames) // 3)
        return left if left < 1.5 * usual + self.job.test_labels() else usual

    def _train(self, size: int) -> Student:
        student = train(self.labels, size, self.work, self.job.threads)
        # The result is fitted now, before the test's frames join the labels.
        student.with_novelty(self.labels, 1, student.file.with_name("result.dps"))
        return student.with_novelty(self.labels, RANKING_REACH, student.file.with_name("ranks.dps"))

    def _learn_given_frames(self, student: Student) -> None:
        calculator = student.calculator()
        frames = [explore.as_start(atoms) for atoms in self.job.frames]
        for atoms in frames:
            calculator.get_forces(atoms)
            atoms.info["novelty"] = calculator.results["guard_weights"].sum()
        ranked = sorted(frames, key=lambda atoms: -atoms.info["novelty"])
        # Half are spread over the run, so that one short event does not take them all.
        whole_run = explore.Run(frames[0], 0, None, frames)
        spread = whole_run.sample(NOVEL_LABELS // 2, self.random, True)
        count = min(self._spare_labels(), NOVEL_LABELS)
        self.labels.add(self._until_late([*ranked[: NOVEL_LABELS // 2], *spread][:count]))
        for temperature in self.job.temperatures:
            self.conditions[GIVEN_FRAMES, temperature] = [explore.Run(ranked[0], temperature, None)]

    def _explore(self, student: Student) -> None:
        for run in self.runs:
            run.advance(
                student, max(ROUND_STRETCHES // len(self.runs), LEAST_STRETCHES), self.random
            )
            if run.boiled:
                log.warning(
                    "warning: a run at %g K and %g GPa doubled its volume, and went on at that one",
                    run.temperature,
                    run.pressure,
                )

    def _sample(
        self, count: int, by_novelty: bool, runs: list[explore.Run] | None = None
    ) -> list[Atoms]:
        """Shares the frames out among the runs. One that collapsed at once gives its start."""
        runs = runs or self.runs
        shares = np.bincount(
            np.resize(self.random.permutation(len(runs)), count), minlength=len(runs)
        )
        frames = []
        for run, share in zip(runs, shares, strict=True):
            if share > 0 and not run.frames:
                frames.append(run.start.copy())
                frames[-1].rattle(0.1, rng=self.random)
            elif share > 0:
                frames += run.sample(share, self.random, by_novelty)
        return frames

    def _test(self, student: Student) -> Student:
        """Returns the student, or a larger one if that is much better on the same fresh frames."""
        trained_on = list(self.labels.frames)
        larger = None
        if (
            len(trained_on) >= self.may_grow_at
            and self.size + 1 < len(SIZES)
            and not self._is_late()
        ):
            self.may_grow_at = 2 * len(trained_on)
            larger = self._train(self.size + 1)
        count = self.job.test_labels() // len(self.conditions)
        fresh = {
            condition: self.labels.add(self._sample(count, False, runs))
            for condition, runs in self.conditions.items()
        }
        found = self._errors(student, fresh)
        if larger is not None and self._excess(found) > 1:
            if self._excess(self._errors(larger, fresh)) < WORTH_GROWING * self._excess(found):
                self.size, self.may_grow_at = larger.size, len(self.labels.frames)
                self.labels.student_size = self.size
                student, found = larger, self._errors(larger, fresh)
                self._explore(student)
        collapsed = sum(run.collapsed for run in self.runs)
        self.rounds.append(
            {"labels": len(trained_on), "errors": found, "collapsed_runs": collapsed}
            | {"seconds": self._seconds(), "student": student.describe()}
        )
        worst: dict[float, float] = {}
        for one in found:
            worst[one["temperature"]] = max(worst.get(one["temperature"], 0), one["force_error"])
        listed = (f"{error:.3g} at {temperature:g} K" for temperature, error in worst.items())
        remark = f"; {collapsed} of {len(self.runs)} runs collapsed" if collapsed else ""
        log.info(
            "with %d labels, the force error in eV/Å is %s%s",
            len(trained_on),
            ", ".join(listed),
            remark,
        )
        return student

    @staticmethod
    def _errors(
        student: Student, fresh: dict[tuple[str, float], list[Atoms]]
    ) -> list[dict[str, Any]]:
        return [
            {"structure": structure, "temperature": temperature, "frames": len(frames)}
            | student.errors(frames)
            for (structure, temperature), frames in fresh.items()
            if frames
        ]

    def _excess(self, errors: list[dict[str, Any]]) -> float:
        """Returns the error over its limit in the worst condition."""
        if len(errors) < len(self.conditions):
            return math.inf
        return max(
            one["force_error"] / (self.job.max_force_error or USUAL_SHARE * one["force"] + 1e-30)
            for one in errors
        )

    def _reason_to_stop(self) -> str | None:
        last = self.rounds[-1]
        # The first student has seen no dynamics, and the runs have hardly left their start.
        if (
            self._excess(last["errors"]) <= 1
            and not last["collapsed_runs"]
            and len(self.rounds) > 1
        ):
            return "max_force_error"
        if self._is_late():
            return "time_limit"
        return "max_labels" if self._spare_labels() <= 0 else None

    def _finish(self, student: Student, reason: str) -> dict[str, Any]:
        job, last = self.job, self.rounds[-1]
        worst = max(
            (one["force_error"] / (one["force"] + 1e-30) for one in last["errors"]),
            default=math.inf,
        )
        if (worst > RUINED_SHARE or last["collapsed_runs"]) and not job.allow_large_error:
            fault = (
                "collapses" if last["collapsed_runs"] else f"is off by {worst:.0%} of the forces"
            )
            change = "lower" if reason == "max_force_error" else "raise"
            raise Error(
                f"it stopped at {reason}, and the student still {fault}, so it is not written. The "
                f"labels are in {job.labels}; {change} that limit to go on, or add "
                "--allow-large-error"
            )
        _native.copy_model(student.file.with_name("result.dps"), job.output)
        found = {
            "output": str(job.output),
            "labels_folder": str(job.labels),
            "teacher": self.labels.teacher.identity,
            "stopped_at": reason,
            "max_force_error": job.max_force_error,
            "teacher_calls": self.labels.calls,
            "failed_frames": self.labels.failed,
            "version": _native.version,
            **last,
            "rounds": self.rounds,
        }
        if job.report:
            replace_text(job.report, to_html(found))
        return found


def learn(job: Job, teacher: Teacher) -> dict[str, Any]:
    with ExitStack() as stack:
        labels = Labels(job.labels, teacher, job.name(), stack)
        if labels.frames:
            log.info("%s has %d labels from before", job.labels, len(labels.frames))
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # The students on the way report their novel atoms, which concerns nobody.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "dpsinter: .*atom-steps")
        stack.callback(gc.collect)
        return Learner(job, labels, work).run()
