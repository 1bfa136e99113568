import json
import re
import shlex
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.service.cameras.group import ascii_id
from facetrail.service.cameras.zones import Zones
from facetrail.service.config import HttpConfig
from facetrail.service.config_file import describe_config, read_config
from facetrail.service.server import listen
from servers import PASSWORD, shows_password

DOCS = Path(__file__).parents[2] / "docs"
CAMERA = f'[[cameras]]\nname = "Tür"\nsource = "rtsp://admin:{PASSWORD}@cam/door"\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "f.toml").write_bytes(text.encode())
        return read_config(tmp_path / "f.toml")

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CAMERA + "minface = 30",
            r"cameras\[1\]\.minface: no such key here; did you mean min_face",
        ),
        (CAMERA + "min_face = 3", r"cameras\[1\]\.min_face: it should be at least 10"),
        (CAMERA + "keep_days = 3", r"cameras\[1\]\.keep_days: .*above the first \[heading\]"),
        (CAMERA + CAMERA, r"cameras\[2\]\.name: it is used twice"),
        (CAMERA + "ignore = [[0, 0, 640, 80]]", r"cameras\[1\]\.ignore\[1\]: .* not pixels"),
        (CAMERA + "watch = [[0, 0, 0, 1]]", r"watch\[1\]: a zone has an area"),
        (CAMERA + "password = 1234", r"cameras\[1\]\.password: put the value in quotes"),
        (CAMERA + f'password_env = "{PASSWORD}"', "password_env: the environment variable"),
        (CAMERA + f"password = {PASSWORD}", "line 4.*text goes in quotes"),
        (CAMERA + "password = “x”", "straight quotes"),
        (CAMERA.replace("rtsp", "rtps"), r"cameras\[1\]\.source: an address starts with"),
        (CAMERA.replace("[[cameras]]", "[cameras]"), r"begin each one with \[\[cameras\]\]"),
        (CAMERA.replace("cameras", "camera"), "did you mean cameras"),
        ('[[cameras]]\nname = "a"', r"cameras\[1\]\.source: this key is needed"),
        ('[[cameras]]\nsource = "C:\\temp\\new.mp4"', "source: .*single quotes"),
        ('[[cameras]]\nsource = "C:\\Users\\a.mp4"', "line 2.*single quotes"),
        ("keep_days = 0", "keep_days: it should be greater than 0"),
        ("keep_days = nan", "keep_days: it should be"),
        ("keep_days = true", "keep_days: true or false makes no sense"),
        ("false_name_rate = 5", "false_name_rate: .*share"),
        (f'[mqtt]\nhost = "mqtt://a:{PASSWORD}@h"', "mqtt.host: give only a host name"),
        (f'[mqtt]\nhost = "{"long" * 15}.lan:1883"', "mqtt.host: .*the port has its own key"),
        ('[mqtt]\nhost = "h"\nprefix = "a/#"', "mqtt.prefix: use only letters"),
        ('[mqtt]\nhost = "h"\nbirth_topic = "a/+"', "mqtt.birth_topic: give one topic"),
        ('[mqtt]\nhost = "h"\nca_file = "no.pem"', "mqtt.ca_file: .* is not a file"),
        ('[http]\ntoken = "s3cr"', "http.token: .*at least 16"),
        (
            '[[webhooks]]\nurl = "http://h"\nevents = ["seen"]',
            r"events\[1\]: it should be 'appeared'",
        ),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_reported_with_its_key_and_without_secrets(read, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text)
    assert not shows_password(str(caught.value))
    assert caught.value.__cause__ is None


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("min_face", "Min-Face").replace("cameras", "Cameras"),
        lambda text: text.replace("ü", "u\u0308").replace("40", '"40"'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, save):
    text = CAMERA + "min_face = 40\n"
    assert read(save(text)) == read(text)


def test_secrets_come_from_the_environment_and_never_show(read, monkeypatch):
    monkeypatch.setenv("SECRET", PASSWORD)
    config = read(
        '[[cameras]]\nsource = "rtsp://cam/x"\nusername = "admin"\npassword_env = "SECRET"\n'
        '[mqtt]\nhost = "h"\nport = 8883\nusername = "u"\npassword_env = "SECRET"\n'
        '[[webhooks]]\nurl = "https://hooks.example/s3cr"\ntoken_env = "SECRET"\n'
    )
    assert config.cameras[0].source.secret_url == "rtsp://admin:s3cr%40t%23pa%3Ass@cam/x"
    assert not shows_password(describe_config(config) + repr(config.cameras) + repr(config.mqtt))
    assert json.loads(describe_config(config))["mqtt"]["tls"] is True


@pytest.mark.parametrize("value", ["'s3cr'", '"s3cr"', "'s3cr'\r", "'s3cr", "s3cr'n'"])
def test_quotes_from_dockers_env_file_are_kept_and_named(read, monkeypatch, caplog, value):
    monkeypatch.setenv("SECRET", value)
    config = read('[mqtt]\nhost = "h"\nusername = "u"\npassword_env = "SECRET"\n')
    assert config.mqtt.password.get_secret_value() == value.strip()
    assert ("SECRET is in quotes" in caplog.text) == (value.strip()[0] == value.strip()[-1])
    assert not shows_password(caplog.text)


def test_files_lie_beside_the_configuration_and_cameras_get_distinct_names(read, tmp_path):
    sources = ['"a/door.mp4"', '"b/door.mp4"', '"rtsp://cam/1"', '"webcam"\nname = "Door"']
    config = read("".join(f"[[cameras]]\nsource = {source}\n" for source in sources))
    assert list(config.named_cameras()) == ["door 2", "door 3", "cam", "Door"]
    assert config.cameras[0].source.path == tmp_path / "a/door.mp4"


def test_zones(read):
    text = CAMERA + "watch = [0.5, 0, 0.5, 1]\nignore = [[[0.5, 0], [1, 0], [1, 0.5]]]"
    camera = read(text).cameras[0]
    zones, picture = Zones(camera.watch, camera.ignore), SimpleNamespace(width=200, height=100)
    centres = [(50, 50), (190, 10), (110, 40), (205, 90)]
    counts = [zones(Box.around(*centre, 30, 30), picture) for centre in centres]
    assert counts == [False, False, True, True]


@given(st.lists(st.text("aA_ -/#+.ü문", min_size=1, max_size=4), unique_by=str.lower))
def test_camera_ids_are_ascii_and_distinct(names):
    ids = {ascii_id(name) for name in names}
    assert len(ids) == len(names)
    assert all(re.fullmatch("[a-z0-9_-]+", each) for each in ids)


def test_the_examples_in_the_docs_are_valid(read, monkeypatch):
    pages = (
        (DOCS / f"{page}.md").read_text("utf-8") for page in ("cameras", "deployment", "alerts")
    )
    example = "\n".join(re.findall("```toml\n(.*?)```", "".join(pages), re.S))
    for variable in re.findall(r'_env = "(\w+)"', example):
        monkeypatch.setenv(variable, PASSWORD)
    config = read(example)
    assert len(config.cameras) == example.count("[[cameras]]") > 0
    assert config.mqtt and config.webhooks


def test_both_files_of_secrets_in_the_docs_give_the_same_password():
    systemd, docker = re.findall(
        "DOOR_PASSWORD=(.*?)`", (DOCS / "deployment.md").read_text("utf-8")
    )
    assert shlex.split(systemd) == [docker]


def test_answers_are_not_held_back_for_an_acknowledgement():
    with listen(HttpConfig(port=0)) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
