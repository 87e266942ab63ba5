"""`eemark exec`."""

from __future__ import annotations

import argparse
import sys

from eemark.cli import options
from eemark.cli.output import print_result

EXAMPLE = "eemark exec -n 2 --runtime countdown-slack --control sleep -- ./app input.txt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    parser.add_argument("--name", help="what results call the program (default: its file name)")
    options.add_output(parser)
    options.add_job_options(parser)


def main(args: argparse.Namespace) -> int:
    from eemark.runner.command import run_command

    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    stdout = (sys.stderr if args.json else sys.stdout).fileno()
    result = run_command(
        command, options.job_from(args), args.output, name=args.name, stdout=stdout
    )
    print_result(result, args.json)
    return 0
