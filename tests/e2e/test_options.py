"""Flags, variables and help."""

import re

import pytest

pytestmark = pytest.mark.standin_only

COMMANDS = [
    "run",
    "ui",
    "ls",
    "summary",
    "show",
    "replay",
    "generate",
    "test",
    "export",
    "pack",
    "doctor",
    "env",
    "arm",
    "diff",
    "why",
    "completion",
]


def captured_ids(kt, run="run"):
    return [row["id"] for row in kt.json("ls", run, "--captured")]


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-n", "0"], "counted from 1"),
        (["--nth=5-3"], "backwards"),
        (["--launch", "1\n2"], "--launch"),
        (["-c", "-1"], "--count"),
        (["-k", ""], "empty"),
        (["-k", "regex:("], "regular expression"),
        (["--pool", "1K"], "between 1 MiB and 64 GiB"),
        (["--wait", "0"], "above zero"),
        (["--memory", "most"], "neither"),
        (["--kill"], "needs something to capture"),
        (["--kill", "-n", "all"], "add --count"),
        (["--kill=1"], "--kill takes no value"),
        (["-k", "a", "--kernel", "b"], "given twice"),
        (["--kern", "a"], "write --kernel"),
        (["--no-tim"], "write --no-timing"),
        (["--colour"], "no option --colour"),
        (["-z"], "no option -z"),
    ],
)
def test_a_bad_flag_stops_run_before_the_application(kt, flags, words):
    assert words in kt.refusal("run", *flags, "--", "touch", "started")
    assert not list(kt.folder.iterdir())


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["frobnicate"], "no command"),
        (["help", "frobnicate"], "no command"),
        (["run"], "needs a program"),
        (["run", "-k"], "needs a value"),
        (["show"], "needs a CAPTURE"),
        (["ls", "a", "b"], "does not expect 'b'"),
        (["pack", "a"], "needs -o"),
        (["generate", "a"], "needs -o"),
        (["export", "a", "--format", "xml"], "--format"),
        (["replay", "a", "--wait", "x"], "--wait"),
    ],
)
def test_bad_usage_gets_one_line(kt, arguments, words):
    assert words in kt.refusal(*arguments)


@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize(
    "name, value, ids",
    [("NTH", "third", []), ("COUNT", "0", []), ("POOL", "big", [1]), ("KILL", "maybe", [1])],
)
def test_a_bad_variable_warns_once_and_the_application_runs(kt, supervised, name, value, ids):
    kt.allow_warnings(r"^KTRACE_\w+: '\w+' is (not|neither) ")
    variables = {"KTRACE_KERNEL": "scale", f"KTRACE_{name}": value}
    if supervised:
        result = kt.record("steps", env=variables)
    else:
        result = kt.execute(*kt.command("steps"), env=kt.injected(out="run") | variables)
    (warning,) = [line for line in result.stderr.splitlines() if "warning" in line]
    assert f"KTRACE_{name}: '{value}'" in warning
    assert "checksum" in result.stdout and captured_ids(kt) == ids


def test_flags_override_variables_and_the_rest_still_apply(kt):
    variables = {"KTRACE_KERNEL": "blur", "KTRACE_NTH": " 2\r\n", "KTRACE_OUT": "elsewhere"}
    result = kt.record("steps", "-k", "scale", "--pool", "2M", env=variables | {"KTRACE_POOL": "x"})
    assert "warning" not in result.stderr and not (kt.folder / "elsewhere").exists()
    assert captured_ids(kt) == [4]


def test_flags_after_the_program_are_its_own(kt):
    assert kt("run", "echo", "-k", "--help").stdout == "-k --help\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(kt, command):
    result = kt(command, "--help")
    assert f"usage: ktrace {command}" in result.stdout and not result.stderr
    assert kt("help", command).stdout == kt(command, "-h").stdout == result.stdout
    assert re.search(f"^  {command} ", kt("--help").stdout, re.M)


def test_no_command_is_bad_usage(kt):
    assert kt(status=2).stderr == kt("--help").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["ls", "--help"]])
def test_output_that_cannot_be_written_is_a_failure(kt, arguments):
    with open("/dev/full", "w") as full:
        assert "cannot write the output" in kt.refusal(*arguments, status=3, stdout=full)
