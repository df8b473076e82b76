import pytest
from msgspec.structs import astuple

from logwatch.errors import UsageError
from logwatch.policy.layers import parse_layers
from logwatch.policy.merge import merge


def settings(*texts):
    return merge(layer for text in texts for layer in parse_layers(text.encode(), "r.yaml", True))


def test_defaults_are_determineds():
    assert astuple(settings("resources: {}").resources) == (1, None, 1.0, None, "", 4294967296, ())


def test_a_higher_layer_changes_only_what_it_gives():
    low = "resources: {slots: 8, weight: 2.5, priority: 10, shm_size: 1.5 gb, resource_pool: a100}"
    high = "resources: {slots_per_trial: 0, max_slots: 16, priority: 99, shm_size: 0, resource_pool: ''}"
    assert astuple(settings(low, high).resources) == (0, 16, 2.5, 99, "a100", 1610612736, ())


def test_devices_add_up_and_the_higher_layer_wins_a_container_path():
    low = "resources: {devices: [{host_path: /not_asdf, container_path: /asdf}, '/zxcv:/zxcv:r']}"
    high = "resources: {devices: [{host_path: /asdf, container_path: /asdf}, '/qwer:/qwer']}"
    devices = settings(low, high, "resources: {devices: []}").resources.devices
    assert [astuple(device) for device in devices] == [
        ("/asdf", "/asdf", "mrw"),
        ("/qwer", "/qwer", "mrw"),
        ("/zxcv", "/zxcv", "r"),
    ]


def test_bind_mounts_add_up_and_the_higher_layer_wins_a_container_path():
    low = "bind_mounts: [{host_path: /old, container_path: /a}, {host_path: /b, container_path: b, read_only: yes}]"
    mounts = settings(low, "bind_mounts: [{host_path: /new, container_path: /a}]").bind_mounts
    assert [astuple(mount) for mount in mounts] == [("/new", "/a", False, "rprivate"), ("/b", "b", True, "rprivate")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resources: {slots: -1}", "slots: .*at least 0"),
        ("resources: {slots: 1, slots_per_trial: 2}", "differ"),
        ("resources: {slot: 1}", "did you mean 'slots'"),
        ("resources: {weight: 0}", "weight: .*greater than 0"),
        ("resources: {weight: inf}", "weight: "),
        ("resources: {priority: 0}", "at least 1 and at most 99"),
        ("resources: {priority: 100}", "at least 1 and at most 99"),
        ("resources: {shm_size: lots}", "shm_size: "),
        ("resources: {shm_size: true}", "shm_size: "),
        ("resources: {devices: [/a]}", "expected a device"),
        ("resources: {devices: ['/a:/b:r:w']}", "expected a device"),
        ("resources: {devices: ['a:b']}", "expected a device"),
        ("resources: {devices: [{host_path: /a}]}", "'container_path' is missing"),
        ("bind_mounts: [{host_path: a, container_path: /a}]", "host_path must be an absolute path"),
        ("bind_mounts: [{host_path: /a, container_path: .}]", "container_path must not be"),
        ("bind_mounts: ['/a:/b']", "expected 'key: value'"),
    ],
)
def test_bad_resources_are_refused(text, message):
    with pytest.raises(UsageError, match=rf"r\.yaml:1: .*{message}"):
        settings(text)
