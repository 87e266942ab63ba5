"""One job's life: agents on its nodes, meters, power settings, and the launch of its ranks.

`run` and `exec` share all of it but the ranks' command.
"""

from __future__ import annotations

import secrets
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path

from eemark._base.clock import Clock
from eemark._base.errors import EemarkError, RunError
from eemark._base.units import format_seconds
from eemark.meters.recording import Recording
from eemark.meters.sampler import Sampler
from eemark.power.controls import CONTROLS
from eemark.power.library import LibrarySetup
from eemark.power.runtimes import parse_runtime
from eemark.power.trace import TRACE_FOLDER
from eemark.runner import steering
from eemark.runner.allocation import OVERLAP
from eemark.runner.builds import Builds, build_dir
from eemark.runner.child import Child
from eemark.runner.fleet import AgentLostError, Fleet
from eemark.runner.job import Job
from eemark.runner.launchers import choose_launcher
from eemark.runner.layout import count_nodes, make_layout, require_cores
from eemark.runner.metering import asked_meters, choose_meters, job_model, secret_variables
from eemark.runner.processes import end_job
from eemark.runner.wire import JOB_VARIABLE, Message
from eemark.toolchain.mpi import find_mpi

# Called with a phase such as "building", and how many of how many iterations are done.
Progress = Callable[[str, int, int], None]
Span = tuple[float, float]


@dataclass(frozen=True)
class Outcome:
    """`reports` are by host. `process` is the launcher's life, and `cpu_seconds` its total."""

    reports: dict[str, Message]
    process: Span
    cpu_seconds: float
    idle: Span | None


class Session:
    """Entering starts the agents and settles the job. Leaving ends all of it, however it went."""

    def __init__(self, job: Job, progress: Progress | None = None) -> None:
        self.job, self.token, self.clock = job, secrets.token_hex(8), Clock()
        self.progress: Progress = progress or (lambda phase, done, of: None)
        self.runtime = parse_runtime(job.runtime)
        self.runtime.check_control(job.control)
        self._asked = asked_meters(job)
        self.model = job_model(job, self._asked)
        self._node_count = count_nodes(job)
        self.mpi = find_mpi(job.mpi, build_dir(job), self._node_count)
        self.launcher = choose_launcher(job, self.mpi)
        steering.require_srun(job, self.launcher)
        self.fleet = Fleet(self.token, self.clock)
        self.notes: list[str] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Session:
        try:
            self._start()
        except BaseException as error:
            self.__exit__(type(error), error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, *_: object) -> None:
        try:
            self.end_ranks()
        finally:
            self.fleet.close()
        if isinstance(error, AgentLostError) or isinstance(
            error and error.__cause__, AgentLostError
        ):
            self._recover()

    def _start(self) -> None:
        self.progress("starting", 0, 0)
        self.fleet.start(self.launcher, self._node_count, secret_variables(self._asked))
        import_module("jinja2")  # needed later, and free while the agents start
        answers = self.fleet.ask("describe", meters=any(c.label == "auto" for c in self._asked))
        for agent, answer in zip(self.fleet.agents, answers, strict=True):
            agent.host = answer["node"]["host"]
            self.notes += answer["notes"]
        self.nodes = {answer["node"]["host"]: answer["node"] for answer in answers}
        cores = min(node["usable_cores"] for node in self.nodes.values())
        self.layout = make_layout(self.job, self._node_count, cores)
        if not self.job.oversubscribe:
            require_cores(self.layout, cores)
        surveys = {answer["node"]["host"]: answer["meters"] for answer in answers}
        self.metering = choose_meters(self._asked, surveys)
        if steering.slurm_gave_whole_nodes(self.job, self.launcher, self.nodes):
            self.job = replace(self.job, exclusive=True)
        self.control = steering.choose_control(
            self.job, self.runtime, self.launcher, self.fleet, self.nodes
        )
        self.builds = Builds(self.job, self.mpi, list(self.nodes.values()))

    @property
    def runtime_needs_library(self) -> bool:
        """Whether the ranks themselves must act or keep count."""
        clock = self.runtime.clock()
        in_ranks = clock and (clock.kind == "dynamic" or not CONTROLS[str(self.control)].real)
        return bool(in_ranks) or self.job.trace or self.job.library

    @property
    def compute_fraction(self) -> float:
        """The share of a foreign program's own time that is taken to follow the clock."""
        given = self.job.compute_fraction
        return self.model.foreign_compute_fraction if given is None else given

    def prepare(
        self,
        staging: Path | None,
        *,
        library: bool,
        ranks: int | None,
        work: Message | None = None,
        scratch: Path | None = None,
    ) -> None:
        """Tell the agents what is coming, and start every meter. Nothing has been changed yet."""
        setup = self._library_setup(staging, hosted=work is not None)
        request = steering.node_request(self.job, self.runtime, self.control)
        self.fleet.ask(
            "prepare",
            {agent.host: {"origin": agent.origin} for agent in self.fleet.agents},
            staging=staging and str(staging),
            scratch=scratch and str(scratch),
            ranks=ranks,
            request=request.to_json(),
            library=asdict(setup) if library else None,
            work=work,
            feeds=[str(feed) for feed in self.metering.feeds(per_node=True)],
        )
        if setup.trace_folder:
            Path(setup.trace_folder).mkdir(parents=True)
        self._sampler = Sampler(self.metering.feeds(per_node=False), self.clock, "")
        self._cleanup.callback(self._sampler.close)
        self._sampler.start()

    def launch(
        self, line: Sequence[str], *, output: int | None = None, marks: bool = True
    ) -> Outcome:
        """Run `line` to its end. `marks`: its ranks tell the agents where their windows lie."""
        idle = self._measure_idle()
        self.progress("launching", 0, 0)
        self.fleet.on_progress = lambda news: self.progress("running", news["done"], news["of"])
        if not marks:
            self.fleet.ask("apply")
            self._mark("open")
        start = self.clock.now()
        child = Child(line, {JOB_VARIABLE: self.token, **OVERLAP}, output=output)
        self._cleanup.callback(child.close, 10.0)
        self._cleanup.callback(end_job, self.token)
        if not self.fleet.wait_for(child, self.job.time_limit):
            cause = f"the time limit of {format_seconds(self.job.time_limit or 0)} was reached"
            remedy = "Raise --time-limit, or give the job less work."
            if self.runtime_needs_library:
                remedy += " If it hangs only under this runtime, see docs/runtimes.md on barriers."
            raise RunError(cause, remedy=remedy)
        end = self.clock.now()
        if not marks:
            self._mark("close")
        reports = dict(zip(self.nodes, self.fleet.ask("collect"), strict=True))
        if child.status:
            raise _failure(child)
        return Outcome(reports, (start, end), child.cpu_seconds, idle)

    def end_ranks(self) -> None:
        """End whatever of the job still runs, and stop the driver's own meters."""
        self._cleanup.close()

    def recordings(self, start: float, end: float) -> list[Recording]:
        """Stop the meters, and return their samples from `start` to `end`."""
        self.progress("reading the meters", 0, 0)
        answers = self.fleet.ask("meters", start=start, end=end)
        on_nodes = [
            Recording.from_json(each) for answer in answers for each in answer["recordings"]
        ]
        return on_nodes + self._sampler.stop(start, end)

    def _library_setup(self, staging: Path | None, hosted: bool) -> LibrarySetup:
        job, clock = self.job, self.runtime.clock()
        stretched = self.control == "emulated" and clock is not None
        return LibrarySetup(
            runtime=self.runtime.for_agents(job.runtime),
            control=self.control,
            hosted=hosted,
            split=job.trace or stretched or (clock is not None and clock.kind == "dynamic"),
            model_mhz=list(self.model.mhz),
            compute_fraction=self.compute_fraction,
            copy_fraction=self.model.copy_compute_fraction,
            trace_folder=str(staging / TRACE_FOLDER) if job.trace and staging else None,
        )

    def _measure_idle(self) -> Span | None:
        if not self.job.idle:
            return None
        self.progress("measuring idle power", 0, 0)
        self._mark(None)
        start = self.clock.now()
        time.sleep(self.job.idle)
        end = self.clock.now()
        self._mark(None)
        return start, end

    def _mark(self, edge: str | None) -> None:
        self._sampler.mark()
        self.fleet.ask("mark", edge=edge)

    def _recover(self) -> None:
        """New agents begin by undoing what dead ones left."""
        fleet = Fleet(self.token, self.clock)
        with suppress(EemarkError), ExitStack() as stack:
            stack.callback(fleet.close)
            fleet.start(self.launcher, self._node_count)
            fleet.ask("describe", meters=False)


def _failure(child: Child) -> RunError:
    status = child.status or 0
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    remedy = "A rank crashed, was killed or ran out of memory; the output above may say which."
    if status == -signal.SIGILL or "illegal instruction" in child.last_words().lower():
        remedy = "A node lacks an instruction of this build. Check -march, in --cflags or your own."
    return RunError(f"the job {how}", excerpt=child.last_words(), remedy=remedy)
