"""`eemark tune`."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from eemark._base.errors import InputError
from eemark._base.units import parse_count, parse_mhz, parse_percent, parse_seconds
from eemark.cli import options
from eemark.cli.output import note, print_json
from eemark.cli.progress import study_progress
from eemark.power.runtimes.readex import SHORTEST
from eemark.studies.tuning.goal import OBJECTIVES, Goal

if TYPE_CHECKING:
    from eemark.profile.model import Profile
    from eemark.runner.job import Job
    from eemark.studies.tuning.request import Request

EXAMPLE = "eemark tune alternating --control emulated"
# No meter has to resolve an emulated run, and many short runs give a narrower interval.
_EMULATED_SECONDS = 0.25


def _list_of(parse: Callable[[str], int]) -> Callable[[str], tuple[int, ...]]:
    return options.checked(lambda text: tuple(parse(each.strip()) for each in text.split(",")))


def _price(text: str) -> float:
    if not 0 <= (price := float(text)) < math.inf:
        raise ValueError("Give a price of 0 or more.")
    return price


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("work", nargs="*", metavar="PROFILE | -- COMMAND...")
    parser.add_argument(
        "-o", "--output", metavar="DIR", help="default: ./results/tune-NAME, which is resumed"
    )
    percent, price = options.checked(parse_percent), options.checked(_price)
    add = parser.add_argument_group("goal").add_argument
    add("--objective", choices=OBJECTIVES, default="energy", help="default: energy")
    add("--max-slowdown", type=percent, metavar="PERCENT", help="against the top clock")
    add("--tariff", type=price, metavar="PRICE", help="for cost: of a kWh")
    add("--node-hour", type=price, metavar="PRICE", help="for cost: of one node for an hour")
    add = parser.add_argument_group("search").add_argument
    add("--mhz", type=_list_of(parse_mhz), default=(), metavar="A,B", help="default: all clocks")
    add("--uncore", type=_list_of(parse_mhz), default=(), metavar="A,B", help="uncore clocks")
    add("--threads", type=_list_of(parse_count), default=(), metavar="A,B", help="OpenMP threads")
    add("--exhaustive", action="store_true", help="run every clock, and fit nothing")
    add("--repetitions", type=options.COUNT, default=3, metavar="N", help="of each; default: 3")
    add(
        "--shortest",
        type=options.checked(parse_seconds),
        default=SHORTEST,
        metavar="TIME",
        help=f"of a region that is worth a switch; default: {SHORTEST}",
    )
    add("--seconds", type=options.DURATION, metavar="S", help="scale a profile's iteration to this")
    add = parser.add_argument_group("confirming campaign").add_argument
    add("--blocks", type=options.COUNT, default=5, metavar="N", help="at least; default: 5")
    add("--max-blocks", type=options.COUNT, default=20, metavar="N", help="default: 20")
    add("--precision", type=percent, default=1.0, metavar="POINTS", help="to stop at; default: 1")
    add("--no-confirm", action="store_true", help="stop once the model is written")
    options.add_overrides(parser)
    options.add_job_options(parser)


def main(args: argparse.Namespace) -> int:
    from eemark.report.terminal.tuning import show_tuning
    from eemark.studies.tuning.study import MODEL_FILE, tune

    request = _request(args)
    output = Path(args.output or Path("results", f"tune-{request.name}"))
    with study_progress() as ticker:
        report = tune(request, output, ticker)
    report |= {"folder": str(output), "model": str(output / MODEL_FILE)}
    (print_json if args.json else show_tuning)(report)
    if report["failed_runs"]:
        note("some confirming runs failed; the same command makes them again")
    return int(bool(report["failed_runs"]))


def _request(args: argparse.Namespace) -> Request:
    from eemark.studies.tuning.request import Request

    job = options.job_from(args)
    work = _work(args, job)
    is_command = isinstance(work, tuple)
    sized = is_command or any(key.endswith("size") for key in options.overrides_from(args))
    brief = _EMULATED_SECONDS if job.control == "emulated" and not sized else None
    same = ("mhz", "uncore", "threads", "exhaustive", "shortest", "repetitions", "max_blocks")
    return Request(
        name=Path(work[0]).name if isinstance(work, tuple) else work.name,
        work=work,
        job=job,
        goal=Goal(args.objective, args.max_slowdown, args.tariff, args.node_hour),
        seconds=args.seconds or brief,
        blocks=0 if args.no_confirm else args.blocks,
        precision=args.precision,
        **{key: getattr(args, key) for key in same},
    )


def _work(args: argparse.Namespace, job: Job) -> Profile | tuple[str, ...]:
    """argparse drops the `--`, so a lone word is a command if it names an executable file."""
    import shutil

    from eemark._base.files import shipped
    from eemark.profile.load import load_profile

    if not args.work:
        remedy = "Name a profile, or put a command after --, as in: eemark tune -- ./app"
        raise InputError("there is nothing to tune", remedy=remedy)
    word = args.work[0]
    ships = word in (file.stem for file in shipped("profiles").glob("*.ini"))
    is_program = shutil.which(word) and not ships and not word.endswith((".ini", ".toml"))
    if len(args.work) == 1 and not is_program:
        return load_profile(word, options.overrides_from(args), job.kernels)
    if args.set or args.seconds:
        raise InputError("--set and --seconds change a profile", remedy="Leave them out.")
    return tuple(args.work)
