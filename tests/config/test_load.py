import os
import re
from pathlib import Path

import pytest

from logwatch.config import load
from logwatch.config.addresses import split_listen
from logwatch.config.load import default_state, load_config
from logwatch.config.schema import Section
from logwatch.errors import UsageError
from logwatch.policy.nodes import ListedNode


@pytest.fixture
def config(tmp_path):
    def loaded(text, **flags):
        (tmp_path / "config.yaml").write_text(text)
        return load_config(str(tmp_path / "config.yaml"), flags)

    return loaded


def test_every_key_is_optional(config):
    assert config("# nothing\n") == config("sources:\nstate:\n") == load_config()


def test_relative_paths_start_at_the_file(config, tmp_path):
    loaded = config("state: s\npolicies: p\npools: {80: [/a]}\nsources: ['r/{trial}.log']\nretention: 1h")
    assert (loaded.state, loaded.policies) == (f"{tmp_path}/s", (f"{tmp_path}/p",))
    assert (loaded.pools, loaded.retention) == ({"80": ("/a",)}, 3600)
    assert loaded.sources[0].path == f"{tmp_path}/r/{{trial}}.log"


def test_a_flag_beats_a_variable_which_beats_the_file(config, monkeypatch):
    text = "node: file\njson: true\npolicies: [/file]"
    assert config(text).node == "file"
    monkeypatch.setenv("LOGWATCH_NODE", "variable")
    monkeypatch.setenv("LOGWATCH_JSON", "0")
    monkeypatch.setenv("LOGWATCH_POLICIES", "/a::/b")
    loaded = config(text)
    assert (loaded.node, loaded.json, loaded.policies) == ("variable", False, ("/file", "/a", "/b"))
    loaded = config(text, node="flag", policies=("flag",))
    assert (loaded.node, loaded.policies) == ("flag", ("/file", os.path.abspath("flag")))


def test_the_system_file_is_read_unless_another_is_named(tmp_path, monkeypatch):
    for name in ("system", "named"):
        (tmp_path / name).write_text(f"node: {name}")
    monkeypatch.setattr(load, "SYSTEM_FILE", str(tmp_path / "system"))
    assert load_config().node == "system"
    monkeypatch.setenv("LOGWATCH_CONFIG", str(tmp_path / "named"))
    assert load_config().node == "named"


@pytest.mark.parametrize(
    ("uid", "variables", "state"),
    [
        (0, {}, "/var/lib/logwatchd"),
        (0, {"XDG_STATE_HOME": "/x"}, "/x/logwatchd"),
        (1000, {"HOME": "/home/u"}, "/home/u/.local/state/logwatchd"),
        (1000, {"XDG_STATE_HOME": "/x", "STATE_DIRECTORY": "/s:/t"}, "/s"),
    ],
)
def test_the_default_state_folder_fits_who_runs(monkeypatch, uid, variables, state):
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    monkeypatch.setattr(os, "environ", variables)
    assert default_state() == state


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node: a\nretension: 3d", ":2: .*did you mean 'retention'"),
        ("retention: forever", ":1: retention: expected a duration"),
        ("listen: localhost", ":1: listen: expected HOST:PORT"),
        ("sources:\n  - config: x", ":2: 'path' is missing"),
        ("webhooks:\n  - url: ftp://host/s3cret", ":2: url: expected a URL"),
        ("ledger: mysql://u:s3cret@db/x", ":1: ledger: .*postgresql://"),
        ("node: a\n? ledger:postgresql://u:s3cret@db/x", ":2: unknown key"),
        ("log_policies: []", "belongs in a layer"),
        ("node: a\n---\nnode: b", ":3: duplicate key 'node'"),
    ],
)
def test_a_mistake_is_explained_without_its_secrets(config, text, message):
    with pytest.raises(UsageError, match=message) as raised:
        config(text)
    assert "s3cret" not in str(raised.value)


def test_a_bad_variable_or_flag_is_named(monkeypatch):
    with pytest.raises(UsageError, match="--listen: expected HOST:PORT"):
        load_config(None, {"listen": "host:99999"})
    monkeypatch.setenv("LOGWATCH_NO_BUILTIN", "perhaps")
    with pytest.raises(UsageError, match="LOGWATCH_NO_BUILTIN: expected true or false"):
        load_config()


@pytest.mark.parametrize(
    ("text", "address"),
    [("a:0", ("a", 0)), ("[::1]:80", ("::1", 80)), (":80", ("0.0.0.0", 80)), ("9750", ("127.0.0.1", 9750))],
)
def test_listen_addresses_split(text, address):
    assert split_listen(text) == address


@pytest.mark.parametrize("text", ["", "::1:80", "a:", "a:b", "a:-1", "http://a:80", "a:80/x", "u@a:80", "[::1:80"])
def test_bad_listen_addresses_are_refused(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        split_listen(text)


def test_the_manual_lists_every_key():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    listed = set(re.findall(r"`(?:\w+(?:\[\])?\.)?(\w+)`", page))
    sections = (*Section.__subclasses__(), ListedNode)
    assert {key for section in sections for key in section.__struct_fields__} <= listed
