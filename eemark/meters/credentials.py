"""Passwords and tokens. They come from the environment, so that no spec or result holds one."""

from __future__ import annotations

import os
import re

from eemark._base.errors import InputError
from eemark._base.spec import Spec


def secret_variable(spec: Spec, key: str, default: str) -> str:
    """Return the name of the variable that holds a secret."""
    name = spec.parameters.get(key, default)
    # The value is not shown, since it may be the secret itself, given by mistake.
    if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        remedy = "Give the name of an environment variable, in capitals and without $."
        raise InputError(f"{key}= is not a variable's name", place=spec.name, remedy=remedy)
    return name


def read_secret(variable: str, meter: str) -> str:
    """Return the secret in an environment variable."""
    secret = os.environ.get(variable, "").strip("\r\n")
    if not secret or not secret.isprintable():
        cause = f"${variable} holds no password or token"
        remedy = f"Export {variable}, for every node if the nodes read this meter."
        raise InputError(cause, place=meter, remedy=remedy)
    return secret
