import os

import pytest

from logwatch.errors import UsageError
from logwatch.tailer.pattern import Captures, PathPattern

FILES = ["a.log", "b.txt", ".c.log", "x/d1.log", "x/y/d2.log", "x/.hidden/e.log", ".git/HEAD", "odd[1]/{trial}.log"]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def walked(text):
    return sorted(os.path.relpath(path) for path, _ in PathPattern(text).walk())


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a.log", ["a.log"]),
        ("./x/../*.log", ["a.log"]),
        (".*.log", [".c.log"]),
        ("?.[lt]??", ["a.log", "b.txt"]),
        ("[!a].*", ["b.txt"]),
        ("**/d*.log", ["x/d1.log", "x/y/d2.log"]),
        ("x/**/*.log", ["x/d1.log", "x/y/d2.log"]),
        ("**/**/y/**", ["x/y/d2.log"]),
        ("*/y/d2.log", ["x/y/d2.log"]),
        ("x/", ["x/.hidden/e.log", "x/d1.log", "x/y/d2.log"]),
        ("x/[y]", ["x/y/d2.log"]),
        (".", sorted(set(FILES) - {".git/HEAD"})),
        ("odd[1]/{trial}.log", ["odd[1]/{trial}.log"]),
        ("missing/*.log", []),
        ("[z-a]", []),
    ],
)
def test_walking_and_matching_agree(tree, text, names):
    assert walked(text) == names
    assert sorted(name for name in FILES if PathPattern(text).match(str(tree / name)) is not None) == names


@pytest.mark.parametrize(
    ("text", "path", "captures"),
    [
        ("/r/{experiment}/{trial}/{node}.log", "/r/e/t/gpu-3.a.log", Captures("e", "t", node="gpu-3.a")),
        ("/r/{trial}/a{attempt}/{node}-{rank}.log", "/r/t/a2/gpu-3-17.log", Captures(None, "t", 2, "gpu-3", 17)),
        ("/r/{trial}/*{rank}.log", "/r/t/rank12.log", Captures(trial="t", rank=12)),
        ("/r/{trial}", "/r/t/any/file", Captures(trial="t")),
        ("/r/{trial}/{trial}.log", "/r/t/t.log", Captures(trial="t")),
        ("/r/{trial}/{trial}.log", "/r/t/u.log", None),
        ("/r/{trial}.log", "/r/t/u.log", None),
        ("/r/{trial}.log", "/rr/t.log", None),
        ("/r/{trial}.log", "/r/new\nline.log", Captures(trial="new\nline")),
        ("/r/{rank}.log", "/r/main.log", None),
    ],
)
def test_captures_stay_within_one_segment(text, path, captures):
    assert PathPattern(text).match(path) == captures


def test_a_trial_is_named_by_its_captures_or_else_its_path():
    assert Captures("e", "t").trial_id("/p") == "e/t"
    assert Captures(trial="t").trial_id("/p") == "t"
    assert Captures(experiment="e", node="n").trial_id("/p") == "/p"


def test_a_template_is_filled_as_the_path_spelled_it():
    captures = PathPattern("/r/{trial}/{attempt}/{rank}.log").match("/r/{node}/attempt_2/007.log")
    assert (captures.attempt, captures.rank) == (2, 7)
    assert captures.fill("/r/{trial}/{attempt}/{rank}/{experiment}") == "/r/{node}/attempt_2/007/{experiment}"


@pytest.mark.parametrize("text", ["", "/r/{trail}.log"])
def test_a_mistake_is_refused(text):
    with pytest.raises(UsageError, match=r"not a (path|capture)"):
        PathPattern(text)


def test_the_working_folder_is_never_a_wildcard(tree, monkeypatch):
    monkeypatch.chdir(tree / "odd[1]")
    pattern = PathPattern("*.log")
    assert pattern.root == str(tree / "odd[1]")
    assert walked(pattern.text) == ["{trial}.log"]


def test_a_tilde_is_the_home_folder(tree, monkeypatch):
    monkeypatch.setenv("HOME", str(tree / "x"))
    assert walked("~/*.log") == ["x/d1.log"]


@pytest.mark.parametrize(
    ("text", "folders"),
    [("x/*/*.log", ["x", "x/y"]), ("x/not/yet/*.log", ["x"]), ("a.log", ["."]), ("[x]/y/*.log", [".", "x", "x/y"])],
)
def test_every_folder_that_could_hold_a_match_is_entered(tree, text, folders):
    entered = []
    list(PathPattern(text).walk(entered.append))
    assert [os.path.relpath(folder) for folder in entered] == folders


def test_a_path_that_appears_later_may_be_a_folder(tree):
    pattern = PathPattern("later")
    (tree / "later").mkdir()
    (tree / "later/a.log").touch()
    assert [path for path, _ in pattern.walk()] == [str(tree / "later/a.log")]


def test_links_are_followed_but_loops_dangling_links_and_pipes_are_not(tree):
    (tree / "w").mkdir()
    (tree / "w/linked").symlink_to(tree / "x/y")
    (tree / "x/y/back").symlink_to(tree / "w")
    (tree / "w/up").symlink_to(tree)
    (tree / "w/dangling").symlink_to("nowhere")
    (tree / "w/self").symlink_to("self")
    os.mkfifo(tree / "w/pipe")
    assert walked("w") == ["w/linked/d2.log"]
