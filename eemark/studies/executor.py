"""Runs a list of tasks into a study folder, leaving out those that are already there."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from eemark._base.errors import EemarkError, RunError
from eemark.power.runtimes import parse_runtime
from eemark.profile.model import Profile
from eemark.results.result import RunFailedError
from eemark.runner.benchmark import calibrate, run_profile, scaled
from eemark.runner.command import run_command
from eemark.runner.job import Job
from eemark.studies.folder import StudyFolder, fingerprint
from eemark.studies.runs import Label, Run

# A scheduler's signal can reach the ranks before it reaches this process. A failure is only
# stored after this long, so that an interrupted run is made again and not kept as failed.
_SIGNAL_GRACE_SECONDS = 0.5
_SETS_THE_PACE = (
    *("ranks", "nodes", "ranks_per_node", "cpus_per_rank", "io_cache", "cc", "cflags", "kernels"),
)


@dataclass(frozen=True)
class Task:
    """One run: a profile, or a command's words. `slot` comes from `folder.slot_name`.

    `seconds` scales a profile's size to about that long an iteration. The calibration behind it,
    and behind a load below 100, is made once for the study, so all its runs do the same work.
    """

    slot: str
    work: Profile | tuple[str, ...]
    job: Job
    label: Label
    seconds: float | None = None


class Watcher:
    """Is told what an executor does. This one says nothing."""

    def begin(self, pending: Sequence[Task], stored: int) -> None:
        """`pending` will be run in this order, and `stored` more are there already."""

    def phase(self, task: Task, phase: str) -> None:
        """Something such as "building" has begun."""

    def end(self, task: Task, run: Run | None, error: EemarkError | None, seconds: float) -> None:
        """`task` is over. It has no `run` if it could not start."""


class Executor:
    """`warmup` runs are made and thrown away before the first one that counts.

    Each run is followed by `cooloff` seconds of rest. A run that fails keeps its slot, unless
    `retry_failed` is set, and does not stop the others.
    """

    def __init__(
        self,
        study: StudyFolder,
        *,
        warmup: int = 0,
        cooloff: float = 0.0,
        retry_failed: bool = False,
        watcher: Watcher | None = None,
    ) -> None:
        self._study, self._watcher = study, watcher or Watcher()
        self._warmup, self._cooloff, self._retry_failed = warmup, cooloff, retry_failed
        self._rested = True

    def run(self, tasks: Sequence[Task]) -> list[Run]:
        """Return the runs of `tasks`, old and new, in order. One that cannot start has none."""
        study = self._study
        study.plan(task.slot for task in tasks)
        runs = {t.slot: study.stored(t.slot) or study.rescue(t.slot, t.label) for t in tasks}
        pending = [task for task in tasks if self._wanted(runs[task.slot])]
        self._watcher.begin(pending, len(tasks) - len(pending))
        for task in pending:
            if runs[task.slot]:
                study.set_aside(task.slot)
            runs[task.slot] = self._attempt(task)
        study.tidy()
        return [run for run in runs.values() if run]

    def pass_seconds(self, profile: Profile, job: Job) -> float:
        """Return the study's one calibration of `profile`, whatever its size and load."""
        unpaced = replace(profile, load=100.0)
        options = [value for key, value in asdict(job).items() if key in _SETS_THE_PACE]
        key = f"pass_seconds {fingerprint([unpaced.shape_fingerprint, options])}"
        as_found = replace(job, turbo=None, uncore_mhz=None, power_cap=None)
        return self._study.remember(key, lambda: calibrate(unpaced, as_found))

    def _wanted(self, stored: Run | None) -> bool:
        return stored is None or (self._retry_failed and not stored.complete)

    def _attempt(self, task: Task) -> Run | None:
        run, error, began = None, None, time.monotonic()
        try:
            launch = self._launcher(task)
            self._warm_up(launch)
            began = time.monotonic()
            self._rest(task)
            launch(self._study.incoming(task.slot), None)
        except EemarkError as failure:
            error = failure
            time.sleep(_SIGNAL_GRACE_SECONDS)
        if error is None or isinstance(error, RunFailedError):
            run = self._study.land(task.slot, task.label)
        else:
            self._study.note_unstarted(task.slot, f"{error.place}: {error.cause}".lstrip(": "))
        self._watcher.end(task, run, error, time.monotonic() - began)
        return run

    def _launcher(self, task: Task) -> Callable[[Path, str | None], None]:
        """Calibrate if need be, and return what makes the run, under a phase's name or its own."""
        work, pace = task.work, None
        if isinstance(work, Profile) and (task.seconds or work.load < 100):
            self._watcher.phase(task, "calibrating")
            pace = self.pass_seconds(work, task.job)
            work = scaled(work, task.seconds, pace) if task.seconds else work

        def launch(job: Job, output: Path, name: str | None) -> None:
            def progress(phase: str, *_: int) -> None:
                self._watcher.phase(task, name or phase)

            self._rested = False
            if isinstance(work, Profile):
                run_profile(work, job, output, pass_seconds=pace, progress=progress)
            else:
                title = task.label.workload
                run_command(work, job, output, name=title, stdout=None, progress=progress)

        return partial(launch, self._profiled(task.job, work, launch))

    def _profiled(
        self, job: Job, work: Profile | tuple[str, ...], launch: Callable[[Job, Path, str], None]
    ) -> Job:
        """Give a runtime that wants a profiled run the study's one such run of this work."""
        runtime = parse_runtime(job.runtime)
        if not runtime.wants_profile:
            return job

        def profile() -> str:
            output = self._study.incoming("profiling")
            try:
                launch(replace(job, runtime="baseline", library=True), output, "profiling")
            except RunFailedError as error:  # not the task's own run, so there is none to keep
                cause = f"the profiling run failed: {error.cause}"
                raise RunError(cause, place=error.place, remedy=error.remedy) from None
            return runtime.after_profiling(output)

        options = [value for key, value in asdict(job).items() if key in _SETS_THE_PACE]
        what = work.fingerprint if isinstance(work, Profile) else work
        key = f"profiled {fingerprint([what, options, job.runtime])}"
        return replace(job, runtime=self._study.remember(key, profile))

    def _warm_up(self, launch: Callable[[Path, str | None], None]) -> None:
        while self._warmup:
            output = self._study.incoming("warm-up")
            try:
                launch(output, "warming up")
            except RunFailedError:
                return  # the run itself will show why, and the next task warms the machine
            finally:
                shutil.rmtree(output, ignore_errors=True)
            self._warmup -= 1

    def _rest(self, task: Task) -> None:
        if self._cooloff and not self._rested:
            self._watcher.phase(task, "cooling off")
            time.sleep(self._cooloff)
