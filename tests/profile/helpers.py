from eemark.kernels.catalogue import load_catalogue
from eemark.profile.ini import parse_ini
from eemark.profile.load import build_profile

CATALOGUE = load_catalogue()

SLIDES = """\
[general]
iterations= 3
size= 64M
granularity= 2M
distribution= fine

[Group0]
size= fixed
num_ranks= 1
function= mpi_io_read_double, mpi_global_bcast_double-Group0,
          mpi_global_reduce_double-Group0, mpi_io_write_double

[Group1]
size= dynamic
num_ranks= 1
function= mpi_global_bcast_double-Group0, scale_double_16, mpi_global_reduce_double-Group0
"""


def profile_of(*groups, **general):
    """Groups are called A, B, ...; each is a sequence, or the lines of its section."""
    lines = [
        "[general]",
        *(f"{k} = {v}" for k, v in ({"size": "8K", "granularity": "1K"} | general).items()),
    ]
    for letter, group in zip("ABCDEFGH", groups, strict=False):
        lines += [f"[{letter}]", group if "=" in group else f"function = {group}"]
    return build_profile(parse_ini("\n".join(lines), "test.ini"), "test", CATALOGUE)
