"""Runs a profile: plan, build, launch, and the stored result."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from eemark._base.errors import InputError
from eemark.kernels.catalogue import KERNEL_REVISION, Catalogue
from eemark.kernels.counts import compute_fraction, heaviness
from eemark.kernels.names import Kernel
from eemark.power.scratch import PREFIX
from eemark.profile.model import Profile
from eemark.profile.needs import disk_bytes
from eemark.profile.plan import Plan, make_plan, plan_notes
from eemark.profile.values import MAX_SIZE
from eemark.results.result import Result
from eemark.results.store import Store
from eemark.runner import fit
from eemark.runner.builds import Programs, build_dir
from eemark.runner.child import python_command
from eemark.runner.job import Job
from eemark.runner.launchers.own_line import OwnLine
from eemark.runner.rank.work import KernelBuild, Work
from eemark.runner.rank_line import rank_line
from eemark.runner.record.document import Subject
from eemark.runner.record.finish import launch_and_store
from eemark.runner.session import Progress, Session
from eemark.runner.wire import Message
from eemark.toolchain.mpi import mpi4py_environment


@dataclass(frozen=True)
class _Ready:
    """A job whose agents have their orders."""

    line: list[str]
    work: Work
    programs: Programs
    library: bool
    io: Message | None


def run_profile(
    profile: Profile,
    job: Job,
    output: str | Path | None = None,
    *,
    seconds: float | None = None,
    pass_seconds: float | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run `profile`, with `size` scaled to about `seconds` per iteration if that is given.

    A study passes `pass_seconds` from `calibrate`, so that all its runs keep one pace.
    """
    with Store(output, profile.name) as store:
        if pass_seconds is None and (seconds or profile.load < 100):
            with Session(job) as session:  # what would be refused is refused before calibrating
                _plan(session, replace(profile, size=profile.granularity) if seconds else profile)
            pass_seconds = calibrate(profile, job, progress)
        if seconds and pass_seconds:
            profile = scaled(profile, seconds, pass_seconds)
        with Session(job, progress) as session:
            ready = _prepare(session, profile, store.staging, profile.iterations, pass_seconds)
            files = {f"sources/{name}.c": text for name, text in ready.programs.sources.items()}
            files["profile.ini"] = profile.to_ini()
            subject = _subject(profile, ready, pass_seconds)
            return launch_and_store(session, store, subject, ready.line, files)


def calibrate(profile: Profile, job: Job, progress: Progress | None = None) -> float:
    """Return the seconds of one pass at full speed, under the machine as it is found."""
    plain = replace(job, runtime="baseline", control="auto", meter=("none",))
    plain = replace(plain, trace=False, library=False, idle=None)
    report: Progress = (lambda *_: progress("calibrating", 0, 0)) if progress else lambda *_: None
    with Session(plain, report) as session:
        ready = _prepare(session, replace(profile, size=profile.granularity), None, 0, None)
        reports = session.launch(ready.line).reports.values()
    records = (rank["engine"] for report in reports for rank in report["ranks"] if rank["engine"])
    return float(next(records)["pass_seconds"])


def scaled(profile: Profile, seconds: float, pass_seconds: float) -> Profile:
    """Return `profile` with the `size` at which an iteration takes about `seconds`."""
    passes = max(1, round(seconds * profile.load / 100 / pass_seconds))
    return replace(profile, size=min(passes, MAX_SIZE // profile.granularity) * profile.granularity)


def _plan(session: Session, profile: Profile) -> tuple[Plan, list[Message]]:
    """Return a plan that fits, and each node's view of the I/O folder if it needs one."""
    if isinstance(session.launcher, OwnLine):
        raise InputError("a profile has no launch line", remedy="--launcher none is for exec.")
    job, layout, nodes = session.job, session.layout, list(session.nodes.values())
    session.runtime.require_ready(layout.ranks)
    plan = make_plan(profile, layout.ranks, fit.cache_share(nodes, layout))
    fit.require_memory(plan, layout, nodes, profile.name)
    if not disk_bytes(plan):
        return plan, []
    folders = session.fleet.ask("folder", path=str(Path(job.io_dir).absolute()))
    fit.require_disk(plan, job, folders, profile.name)
    return plan, folders


def _prepare(
    session: Session,
    profile: Profile,
    staging: Path | None,
    iterations: int,
    pass_seconds: float | None,
) -> _Ready:
    job, catalogue, source = session.job, profile.catalogue, profile.catalogue.source
    plan, folders = _plan(session, profile)
    session.progress("building", 0, 0)
    kernels = {k.build_name: k for group in plan.groups for k in group.kernels}
    programs = session.builds.programs(kernels.values(), catalogue)
    library = session.builds.runtime_library().path if session.runtime_needs_library else None
    io_dir = Path(job.io_dir).absolute()
    scratch = io_dir / f"{PREFIX}{session.token}" if folders else None
    work = Work(
        plan=plan,
        iterations=iterations,
        passes_per_period=_pace(profile, pass_seconds),
        period=profile.period,
        engine=str(programs.engine.path),
        kernels=tuple(
            KernelBuild(
                name,
                str(programs.kernels[name].path),
                _reference(kernel, catalogue),
                compute_fraction(kernel, session.model),
            )
            for name, kernel in kernels.items()
        ),
        alignment=max(source.alignment, fit.DIRECT_ALIGNMENT if job.io_cache == "direct" else 0),
        huge_pages=source.huge_pages,
        scratch=str(scratch) if scratch else None,
        io_cache=job.io_cache,
    )
    session.notes += [*profile.notes, *plan_notes(plan), *filter(None, [programs.note])]
    session.notes += fit.io_notes(job, folders) if folders else []
    session.prepare(
        staging, library=bool(library), ranks=plan.ranks, work=asdict(work), scratch=scratch
    )
    variables, library_folders = mpi4py_environment(session.mpi, build_dir(job))
    variables["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would spin beside the kernels
    command = python_command("eemark.runner.rank.__main__")
    line = rank_line(session, command, library, variables, library_folders)
    io = (
        {"dir": str(io_dir), "cache": job.io_cache, "filesystem": folders[0]["filesystem"]}
        if folders
        else None
    )
    return _Ready(line, work, programs, bool(library), io)


def _pace(profile: Profile, pass_seconds: float | None) -> float:
    """Return the passes in one period, or 0 for as many as the machine can make."""
    if pass_seconds is None or profile.load == 100:
        return 0.0
    return profile.load / 100 * profile.period / pass_seconds


def _reference(kernel: Kernel, catalogue: Catalogue) -> str:
    own = kernel.family.reference
    return str(catalogue.folders[0] / own) if ":" in own else own or kernel.family.name


def _subject(profile: Profile, ready: _Ready, pass_seconds: float | None) -> Subject:
    plan = ready.work.plan
    operations = plan.operations()
    work = {
        "name": profile.name,
        "fingerprint": profile.fingerprint,
        "kernel_revision": KERNEL_REVISION,
        "shape_fingerprint": profile.shape_fingerprint,
        "size": profile.size,
        "granularity": profile.granularity,
        "memory": plan.blocks * plan.block_bytes,
        "load": profile.load,
        "period": profile.period,
        "pass_seconds": pass_seconds,
    }
    keys = {
        "work": work,
        "operations": operations,
        "heaviness": heaviness(operations),
        "build": ready.programs.description,
        "io": ready.io,
    }
    return Subject("run", keys, ready.library, ready.work)
