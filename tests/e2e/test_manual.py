"""The manual page, and completion in the real shells."""

import os
import pty
import re
import select
import shutil

import pytest

pytestmark = pytest.mark.standin_only

# What is typed, and what Tab makes of it. The folder holds just "only.h5" and the script.
TYPED = {
    "ktrace gen": "ktrace generate",
    "ktrace help doc": "ktrace help doctor",
    "ktrace run --no-t": "ktrace run --no-timing",
    "ktrace ls test --capt": "ktrace ls test --captured",
    "ktrace show on": "ktrace show only.h5",
    "ktrace replay x --with on": "ktrace replay x --with only.h5",
    "ktrace replay x --with=on": "ktrace replay x --with=only.h5",
    "ktrace ls x -k on": "ktrace ls x -k on",
    "ktrace run -k blur -- ./on": "ktrace run -k blur -- ./only.h5",
    "ktrace run -- ./app on": "ktrace run -- ./app only.h5",
    "ktrace ui x -- ./on": "ktrace ui x -- ./only.h5",
    "ktrace completion zs": "ktrace completion zsh",
    "ktrace doctor on": "ktrace doctor on",
}
# Each shell with no start-up files, and lines that make Ctrl-T show and clear the command line.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        """source ./script; show() { echo "<<$READLINE_LINE>>"; READLINE_LINE=; }
        bind -x '"\\C-t": show'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        """cp script _ktrace; fpath=($PWD $fpath); autoload compinit; compinit -u -D
        show() { print "<<$BUFFER>>"; BUFFER=; }; zle -N show; bindkey -e; bindkey '^T' show""",
    ),
}


def options_by_command(kt):
    names = re.findall(r"^  ([a-z]+) ", kt("--help").stdout, re.M)
    assert {"run", "completion"} <= set(names)
    form = r"^ +(?:-\w, )?(--[-a-z]+)"
    return {name: re.findall(form, kt(name, "--help").stdout, re.M) for name in names}


def prepare(kt, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (kt.folder / "only.h5").touch(0o700)
    (kt.folder / "script").write_text(kt("completion", shell).stdout)
    kt.env |= {
        "HOME": str(kt.folder),
        "TERM": "vt100",
        "PATH": f"{kt.program.parent}:{kt.env['PATH']}",
    }


def answer(terminal, keys):
    os.write(terminal, keys.encode())
    seen = b""
    while not (match := re.search(rb"<<([^$]*?)>>", seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return match[1].decode().strip()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_paths(kt, shell):
    prepare(kt, shell)
    command, setup = SHELLS[shell]
    (kt.folder / "setup").write_text(setup + "\necho '<<ready>>'\n")
    terminal, other = pty.openpty()
    with kt.start("setsid", "--ctty", *command, stdin=other, stdout=other, stderr=other) as process:
        try:
            answer(terminal, "source ./setup\n")
            assert {line: answer(terminal, f"{line}\t\x14") for line in TYPED} == TYPED
        finally:
            process.kill()
            os.close(terminal)
            os.close(other)


def offered_by_fish(kt, line):
    result = kt.execute("fish", "--no-config", "-c", "source ./script; complete -C $argv[1]", line)
    assert not result.stderr
    return [offer.split("\t")[0] for offer in result.stdout.splitlines()]


def test_fish_offers_the_same_and_every_option(kt):
    prepare(kt, "fish")
    for line, completed in TYPED.items():
        word = line.split()[-1]
        offers = [offer for offer in offered_by_fish(kt, line) if offer.startswith(word)]
        assert offers == ([] if line == completed else [completed.split()[-1]]), line
    for name, options in options_by_command(kt).items():
        assert {*offered_by_fish(kt, f"ktrace {name} --")} == {"--help", *options}


def test_the_manual_page_is_clean_and_has_every_command_and_option(kt):
    if not shutil.which("mandoc"):
        pytest.skip("mandoc is not installed")
    (kt.folder / "ktrace.1").write_text(kt("completion", "man").stdout)
    complaints = kt.execute("mandoc", "-Tlint", "-Wwarning", "ktrace.1", status=None).stdout
    assert [line for line in complaints.splitlines() if "missing date" not in line] == []
    page = re.sub(".\b", "", kt.execute("mandoc", "-Tascii", "ktrace.1").stdout)
    sections = dict(re.findall(r"^   ktrace (\w+)(.*?)(?=^ {0,3}\S)", page, re.M | re.S))
    for name, options in options_by_command(kt).items():
        assert all(option in sections[name] for option in options), name
    assert "(KTRACE_NO_TIMING)" in sections["run"]


def test_an_unknown_shell_is_refused(kt):
    assert "name bash, zsh or fish" in kt.refusal("completion", "csh")
