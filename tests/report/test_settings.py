import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from tests.servers import FakeCatalog, FakeManager, listed, summary
from wqtop.model.batch import BatchChoice
from wqtop.settings import DEMO, UsageError, read
from wqtop.settings.flags import parser

DEFAULT_CATALOGS = ["catalog.cse.nd.edu:9097", "backup-catalog.cse.nd.edu:9097"]


@pytest.fixture
def config():
    path = Path(os.environ["XDG_CONFIG_HOME"], "wqtop", "config.toml")
    path.parent.mkdir()
    return path


def chosen(line="", **environment):
    """Only reads the settings: nothing is contacted."""
    return read(line.split(), {"XDG_CONFIG_HOME": os.environ["XDG_CONFIG_HOME"]} | environment, terminal=True)


def names(targets):
    return [str(target) for target in targets]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("9123", ["localhost:9123"]),
        ("login 9000", ["login:9000"]),
        ("login", ["login:9123"]),
        ("login:1 2", ["login:1", "localhost:2"]),
        ("a 1 -W b 2 3", ["a:1", "b:2", "localhost:3"]),
        ("[::1]:5 [::1] 6 ::1 7", ["[::1]:5", "[::1]:6", "[::1]:7"]),
    ],
)
def test_managers_are_named_as_the_status_tools_take_them_and_turn_the_catalog_off(line, named):
    options = chosen(line, CATALOG_HOST="cat").options
    assert (names(options.named), options.catalogs) == (named, ())


def test_flags_beat_the_environment_which_beats_the_file(config):
    assert names(chosen().options.catalogs) == DEFAULT_CATALOGS
    config.write_bytes(b'\xef\xbb\xbfcatalogs = ["file"]\r\ninterval = 7\r\ntheme = "light"\r\nsort = "owner"\r\n')
    assert names(chosen().options.catalogs) == ["file:9097"]
    assert names(chosen(CATALOG_HOST="a,b:2", CATALOG_PORT="1").options.catalogs) == ["a:1", "b:2"]
    assert names(chosen("-C flag", CATALOG_HOST="a").options.catalogs) == ["flag:9097"]
    assert (chosen().options.interval, chosen().theme, chosen().sort) == (7, "light", "owner")
    assert (chosen("-n 3").options.interval, chosen("--theme dark").theme) == (3, "dark")


def test_managers_in_the_file_do_not_bring_in_the_public_catalog(config):
    config.write_text('managers = ["login:9000", 9001, "other 9002"]')
    assert names(chosen().options.named) == ["login:9000", "localhost:9001", "other:9002"]
    assert chosen().options.catalogs == ()
    assert names(chosen("5").options.named) == ["localhost:5"]


def test_project_flag_chooses_among_the_managers_in_the_file(wqtop, config):
    with FakeManager(summary(project="fine")) as fine, FakeManager(summary(project="bad", tasks_waiting=1)) as bad:
        config.write_text(f'managers = ["{fine.address}", "{bad.address}"]')
        assert [wqtop("--check", "-M", name).status for name in ("fine", "bad", "other")] == [0, 2, 3]


@pytest.mark.parametrize("environment", [{}, {"HOME": "/no/such/home"}, {"HOME": os.devnull}])
def test_missing_home_is_fine(environment):
    assert read([], environment, terminal=True).options.interval == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("intervall = 2", "unknown key 'intervall'"),
        ('interval = "fast"', "interval = 'fast' is wrong"),
        ("interval = -1", "interval: -1 is not"),
        ('theme = "pink"', "one of auto, dark, light, terminal"),
        ('managers = ["a:b"]', "managers: 'b' is not a port"),
        ("theme = dark", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 2**21, "larger than"),
    ],
    ids=lambda value: value[:16],
)
def test_wrong_setting_is_named_in_one_line(wqtop, config, content, cause):
    config.write_text(content)
    outcome = wqtop("--once")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert cause in outcome.err
    assert str(config) in outcome.err


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("--nope", 2, "unrecognized arguments: --nope"),
        ("-M (", 2, "not a regular expression"),
        ("-n nan", 2, "--interval: nan"),
        ("-t 5m", 2, "'5m' is not a number of seconds"),
        ("./run -W", 2, "the path './run' cannot be used with -W/--workers"),
        ("--file run -W", 2, "--file cannot be used with -W/--workers"),
        ("--live some", 2, "invalid choice: 'some'"),
        ("host:99999", 2, "not a port"),
        ("http://host/", 2, "is not HOST"),
        ("-C ,", 2, "no catalog"),
        ("-W -T", 2, "not allowed with"),
        ("--demo 9123", 2, "--demo cannot be used with a named manager"),
        ("--demo -T", 2, "only a live manager"),
        (f"--record {os.devnull}", 2, "never overwrites"),
        ("--debug-file /no/such/log", 2, "no such file"),
        ("--file /no/such/file", 1, "no such file"),
        ("./no/such/log", 1, "no such file"),
        (". 9123", 2, "cannot be used with a named manager"),
        (f"--file {os.devnull}", 1, "no manager's record"),
        (f"--file {DEMO}", 1, "a recording needs --replay"),
        (f"--replay {__file__}", 1, "not a wqtop recording"),
    ],
)
def test_wrong_call_gets_one_line_that_names_the_cause(wqtop, line, status, cause):
    outcome = wqtop(*line.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert cause in outcome.err


def test_project_pattern_is_posix_and_matches_the_whole_name():
    pattern = chosen("-M run[[:digit:]]+").options.projects
    assert [name for name in ("run12", "run", "rerun1") if pattern.matches(name)] == ["run12"]


def test_help_fits_two_screens_and_every_flag_is_in_the_manual():
    lines = parser().format_help().splitlines()
    assert len(lines) <= 56
    assert max(map(len, lines)) <= 80
    docs = Path(__file__).parents[2] / "wqtop" / "docs"
    manual = (docs / "command-line.md").read_text() + (docs / "status-tools.md").read_text()
    assert [flag for flag in parser()._option_string_actions if flag not in manual] == []


@pytest.mark.parametrize(("name", "char"), [("punct", "-"), ("xdigit", "F"), ("blank", " "), ("graph", "~")])
def test_project_pattern_has_every_posix_class(name, char):
    pattern = chosen(f"-M [[:{name}:]]").options.projects
    assert (pattern.matches(char), pattern.matches("\n")) == (True, False)


@pytest.mark.parametrize(("pattern", "cause"), [("(a|aa)+b", "takes more than 0.2 s"), ("(a|aa?)+b", "UNKNOWN")])
def test_pattern_that_could_take_years_ends_soon_and_gives_no_verdict(wqtop, pattern, cause):
    names = [f"{'a' * 80}{n}b" for n in range(50)]
    with FakeCatalog(*(listed(summary(port=n + 1, project=name)) for n, name in enumerate(names))) as catalog:
        outcome = wqtop("--check", "-C", catalog.address, "--live=none", "-M", pattern)
    assert outcome.status == 3
    assert cause in outcome.out


def test_seconds_may_have_their_unit():
    options = chosen("-t 5s -n 0.5s --grace 60s").options
    assert (options.timeout, options.interval, options.grace) == (5, 0.5, 60)


def test_choices_ignore_case(config):
    config.write_text('theme = "Light"\nsort = "OWNER"\nbatch = "Slurm"')
    assert (chosen().theme, chosen().sort, chosen().options.batch) == ("light", "owner", "slurm")
    assert (chosen("--theme DARK").theme, chosen("--live None").options.live) == ("dark", "none")


@pytest.mark.parametrize(
    ("line", "environment", "expected"),
    [
        ("", {}, (True, True, "auto")),
        ("-M genome", {"CATALOG_HOST": "cat"}, (True, True, "auto")),
        ("9123", {}, (True, False, "auto")),
        ("-C cat --batch uge", {}, (True, False, "uge")),
        ("--no-local", {}, (False, False, "none")),
        ("", {"WQTOP_NO_LOCAL": "1"}, (False, False, "none")),
        (".", {}, (True, False, "none")),
        ("--demo", {}, (False, False, "none")),
    ],
)
def test_what_is_read_of_this_machine(line, environment, expected):
    options = chosen(line, **environment).options
    assert (options.local, options.discover, options.batch) == expected


def test_settings_for_this_machine(config):
    config.write_text("""batch-options = "-p gpu --comment 'a b'" """)
    assert chosen().options.batch_options == ("-p", "gpu", "--comment", "a b")
    assert chosen("--batch-options=-pcpu").options.batch_options == ("-pcpu",)
    config.write_text("local = false")
    assert not chosen().options.local


def test_proxies_are_read_as_cctools_reads_them():
    assert chosen(HTTP_PROXY="http://a:1;DIRECT; http://b;").options.proxies == ("http://a:1", "http://b")


def test_debug_flag_of_the_status_tools_names_no_file():
    assert (chosen("-Q --debug all").debug_file, chosen("-d all -o log").debug_file) == (":stderr", "log")
    with pytest.raises(UsageError, match="over the screen"):
        chosen("--debug all")


def test_project_name_given_as_a_host_leads_to_the_right_flag(wqtop, monkeypatch):
    def not_found(*arguments, **hints):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", not_found)
    assert "use -M genome" in wqtop("genome").err
    assert "use -M 'gen.*'" in wqtop("gen.*").err
    assert "-M" not in wqtop("login.example.edu").err


def test_batch_flag_takes_the_same_words_as_the_settings_file():
    assert parser()._option_string_actions["--batch"].choices == get_args(BatchChoice)


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_version_and_help_are_answered_before_anything_heavy_is_imported(flag):
    script = f"from wqtop.settings import read; read([{flag!r}], {{}}, terminal=False)"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "wqtop" in done.stdout, "argparse" in imported) == (0, True, True)
    assert imported & {"asyncio", "httpx", "humanize", "msgspec", "wqtop.model"} == set()


@pytest.mark.parametrize(
    ("line", "live"), [("-M fit --explain", "all"), ("-M fit", "auto"), ("-M fit --explain --live none", "none")]
)
def test_projects_are_asked_for_their_lists_unless_the_user_forbids_it(line, live):
    assert chosen(line).options.live == live
