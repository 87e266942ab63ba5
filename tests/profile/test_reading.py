"""Profiles as people type and save them."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eemark import EemarkError, load_profile
from eemark._base.files import shipped
from eemark.profile.plan import make_plan
from tests.profile.helpers import SLIDES, profile_of
from tests.support import ROOT

TOML = """\
format = 1
[general]
iterations = 3
size = "64M"
granularity = 2097152
distribution = "fine"

[Group0]
size = "fixed"
num_ranks = 1
function = ["mpi_io_read_double", "mpi_global_bcast_double-Group0",
            "mpi_global_reduce_double-Group0", "mpi_io_write_double"]

[Group1]
function = "mpi_global_bcast_double-Group0, scale_double_16, mpi_global_reduce_double-Group0"
"""
SPELLINGS = {
    "upper case": SLIDES.upper().encode(),
    "mixed case": SLIDES.replace("-Group0", "-gROUP0").replace("general", "General").encode(),
    "BOM": SLIDES.encode("utf-8-sig"),
    "CRLF": SLIDES.replace("\n", "\r\n").encode(),
    "CR": SLIDES.replace("\n", "\r").encode(),
    "UTF-16": SLIDES.encode("utf-16"),
    "UTF-16 without a mark": SLIDES.encode("utf-16-be"),
    "Latin-1 comment": ("# f\u00fcr\n" + SLIDES).encode("cp1252"),
    "comments": ("; top\n" + SLIDES.replace("\n", " # a = b\n; c\n")).encode(),
    "colons": SLIDES.replace("=", " :").encode(),
    "quotes": re.sub(r"= (\w+)$", r'= "\1"', SLIDES, flags=re.M)
    .replace("scale_double_16", "'scale_double_16'")
    .encode(),
    "64 MiB": SLIDES.replace("64M", "64 MiB").encode(),
    "64m": SLIDES.replace("64M", "64m").encode(),
    "trailing comma": SLIDES.replace("write_double", "write_double,").encode(),
    "no indent": SLIDES.replace("          ", "").encode(),
    "all indented": SLIDES.replace("\n", "\n\t").encode(),
    "a kernel a line": SLIDES.replace(", ", "\n  ").encode(),
    "backslash": SLIDES.replace(",\n", ", \\\n").encode(),
}


def load(tmp_path, content, name="p.ini", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_profile(tmp_path / name, **options)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_plan(tmp_path, spelling):
    found, expected = load(tmp_path, SPELLINGS[spelling]), load_profile("example")
    assert (found.fingerprint, found.iterations) == (expected.fingerprint, 3)
    assert make_plan(found, 5).operations() == make_plan(expected, 5).operations()


@pytest.mark.parametrize(
    ("text", "name"), [(TOML, "p.toml"), (SLIDES, "p.toml"), (SLIDES, "p.benchspec")]
)
def test_toml_and_any_extension(tmp_path, text, name):
    assert load(tmp_path, text, name) == load_profile("example")


@pytest.mark.parametrize(
    ("old", "new", "line", "marked", "remedy"),
    [
        ("granularity", "granularty", 4, "granularty", "Did you mean 'granularity'?"),
        ("fine", "fien", 5, "fien", "Did you mean 'fine'?"),
        ("64M", "64Q", 3, "64Q", "such as"),
        ("2M", "2G", 4, "2G", "to 1G"),
        ("2M", "12", 4, "12", "multiple of 8"),
        ("[general]", "[genral]", 1, "genral", "Did you mean 'general'?"),
        ("scale_double_16", "scael_double_16", 16, "scael_double_16", "'scale_double_16'?"),
        ("scale_double_16", "scale_doubel_16", 16, "scale_doubel_16", "'double'?"),
        ("scale_double_16", "scale_int32_16", 16, "scale_int32_16", "single, double"),
        ("scale_double_16", "scale_double_1025", 16, "scale_double_1025", "1 to 1024"),
        ("scale_double_16", "scale_double_16*0", 16, "0", "at least 1"),
        ("scale_double_16", "copy_double sum_double", 16, "copy_double sum_double", "comma"),
        ("-Group0, mpi_io_w", "-Grup0, mpi_io_w", 11, "Grup0", "Did you mean 'Group0'?"),
        ("size= dynamic", "memory= 1M", 14, "memory", "under [general]"),
        ("size= dynamic", "num_ranks= 2", 15, "num_ranks", "Keep one"),
        ("[Group1]", "[group0]", 13, "group0", "Merge"),
        ("iterations= 3", "iterations 3", 2, "iterations 3", "key = value"),
    ],
)
def test_a_typo_gets_file_line_caret_and_remedy(tmp_path, old, new, line, marked, remedy):
    with pytest.raises(EemarkError) as caught:
        load(tmp_path, SLIDES.replace(old, new))
    head, shown, carets, advice = str(caught.value).splitlines()
    assert head.startswith(f"{tmp_path / 'p.ini'}:{line}: ")
    assert shown[carets.index("^") : len(carets)] == marked
    assert remedy in advice
    assert caught.value.exit_status == 2


@pytest.mark.parametrize(
    ("old", "new", "line"), [("mpi_io_write", "mpi_io_wrte", 12), ('"fine"', "fine", 6)]
)
def test_toml_mistakes_have_a_line_too(tmp_path, old, new, line):
    with pytest.raises(EemarkError, match=rf"(?s)p\.toml:{line}: .*\^"):
        load(tmp_path, TOML.replace(old, new), "p.toml")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "general"),
        (b"\x7fELF\x02\x01\x01" + b"\xff" * 50 + b"\0", "not a text file"),
        (b"#" * (1 << 21), "limit of 1 MiB"),
        (b"format = 2\n" + SLIDES.encode(), "upgrade"),
        (SLIDES.replace("_16", "_16*99999").encode(), "at most 10000 calls"),
    ],
    ids=["empty", "binary", "huge", "newer", "endless"],
)
def test_what_is_no_profile_is_refused(tmp_path, content, words):
    with pytest.raises(EemarkError, match=words):
        load(tmp_path, content)


@given(st.data())
def test_no_damage_gives_anything_but_a_message(tmp_path, data):
    text, name = data.draw(st.sampled_from([(SLIDES, "p.ini"), (TOML, "p.toml")]))
    start = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.text("[]=:,*-#;\"'\n\\ 0_.\u00b2\u0130x", max_size=6))
    try:
        profile = load(
            tmp_path, text[:start] + junk + text[start + data.draw(st.integers(0, 9)) :], name
        )
    except EemarkError as error:
        assert error.place
        assert error.remedy
    else:
        assert load(tmp_path, profile.to_ini()) == profile


def test_overrides_replace_keys_and_are_checked():
    changed = load_profile("example", {"General.Size": "1G", "group1.num_ranks": 3})
    assert (changed.size, changed.groups[1].num_ranks) == (1 << 30, 3)
    with pytest.raises(EemarkError, match=r"(?s)--set: .*Did you mean 'general'"):
        load_profile("example", {"generl.size": "1G"})


def test_size_and_memory_round_up_with_a_note():
    profile = profile_of("copy_double", size=1500, memory=2049)
    assert (profile.size, profile.memory, len(profile.notes)) == (2048, 3072, 2)
    assert make_plan(profile_of("copy_double", memory="4xLLC"), 1, cache_share=1000).blocks == 4


def test_the_fingerprint_follows_the_work():
    base = profile_of("copy_double")
    assert profile_of("copy_double", iterations=9).fingerprint == base.fingerprint
    assert profile_of("copy_double", size="16K").shape_fingerprint == base.shape_fingerprint
    others = [
        profile_of("copy_double*2"),
        profile_of("copy_single"),
        profile_of("copy_double", load=50),
    ]
    others.append(profile_of("copy_double", size="16K"))
    assert len({profile.fingerprint for profile in (base, *others)}) == 5


@pytest.mark.parametrize(
    "path", sorted(shipped("profiles").glob("*.ini")), ids=lambda path: path.stem
)
def test_shipped_profiles_have_a_comment_scale_and_survive_writing(tmp_path, path):
    profile = load_profile(path.stem)
    assert path.read_text().startswith("# ")
    assert load(tmp_path, profile.to_ini()) == profile
    assert [make_plan(profile, n, 1 << 20).active_ranks for n in (2, 7, 1000)] == [2, 7, 1000]


def test_the_manuals_profiles_load(tmp_path):
    blocks = re.findall(r"```(ini|toml)\n(.*?)```", (ROOT / "docs/profiles.md").read_text(), re.S)
    assert len({load(tmp_path, text, f"p.{suffix}").fingerprint for suffix, text in blocks}) == 1
    assert len(blocks) == 2
