from eemark.kernels.catalogue import load_catalogue
from eemark.profile.ini import parse_ini
from eemark.profile.load import build_profile

CATALOGUE = load_catalogue()


def profile_of(*groups, **general):
    """Groups are called A, B, ...; each is a sequence, or the lines of its section."""
    lines = [
        "[general]",
        *(f"{k} = {v}" for k, v in ({"size": "8K", "granularity": "1K"} | general).items()),
    ]
    for letter, group in zip("ABCDEFGH", groups, strict=False):
        lines += [f"[{letter}]", group if "=" in group else f"function = {group}"]
    return build_profile(parse_ini("\n".join(lines), "test.ini"), "test", CATALOGUE)
