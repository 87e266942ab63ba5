"""Runs `eemark energy` in this process."""

import argparse
import contextlib
import io
import json

from eemark.cli import energy


def printed(path, *flags, as_json=False):
    parser = argparse.ArgumentParser()
    energy.add_arguments(parser)
    args = parser.parse_args([str(path), *flags], argparse.Namespace(json=as_json))
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert energy.main(args) == 0
    return output.getvalue()


def figures(path, *flags):
    return json.loads(printed(path, *flags, as_json=True))


def write(folder, text, encoding="utf-8"):
    """Write a log whose lines are separated by | in `text`; {0}, {1}, ... are 10 s apart."""
    path = folder / "log"
    lines = text.format(*range(1_700_000_000, 1_700_000_100, 10)).replace("|", "\n")
    path.write_bytes(lines.encode(encoding))
    return path
