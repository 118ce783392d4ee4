"""Runs ktrace and the test programs in a scratch folder.

A test fails if ktrace prints a warning that the test did not allow with `kt.allow_warnings()`. That
holds for every process that `kt` starts, whether or not the test reads its stderr.
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from known_warnings import RECORDER_DIED, RECORDING_STOPPED

TESTS = Path(__file__).resolve().parent.parent
TIMEOUT = 200
WARNING = re.compile(r"ktrace: warning: ([^\r\n]*)")


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return result


def open_files(pid):
    """The process may end, or close any of them, meanwhile."""
    with suppress(OSError):
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                yield fd.readlink()


def hear_interrupts():
    """A shell starts its background jobs deaf to SIGINT, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class StderrTap(threading.Thread):
    """Keeps a copy of a process's stderr, and passes it on to where the test reads it."""

    def __init__(self, process):
        super().__init__(daemon=True)
        self.copy = bytearray()
        # The descriptor behind process.stderr becomes the reading end of a second pipe.
        self.source = os.dup(process.stderr.fileno())
        reading_end, self.sink = os.pipe()
        os.dup2(reading_end, process.stderr.fileno(), inheritable=False)
        os.close(reading_end)
        self.start()

    def run(self):
        while data := os.read(self.source, 1 << 16):
            self.copy += data
            with suppress(BrokenPipeError):  # the test has stopped reading
                os.write(self.sink, data)
        os.close(self.source)
        os.close(self.sink)


class Ktrace:
    def __init__(self, build, folder, driver):
        self.build, self.folder, self.on_gpu = build, folder, driver == "gpu"
        self.program = build / "bin/ktrace"
        self.library = build / "lib/libktrace.so"
        self.scenario = build / "testing/scenario"
        self.env = {k: v for k, v in os.environ.items() if not re.match("KTRACE_(?!LIBCLANG)", k)}
        self.env["ASAN_OPTIONS"] = f"log_path={folder}/sanitizer:protect_shadow_gap=0"
        # At some addresses LeakSanitizer misreads the thread-local storage of a library that was
        # loaded by hand, such as libclang, and crashes.
        self.env["ASAN_OPTIONS"] += ":intercept_tls_get_addr=0"
        self.env["UBSAN_OPTIONS"] = f"log_path={folder}/sanitizer"
        self.env["XDG_CACHE_HOME"] = str(folder / "cache")
        # A build that counts lines would otherwise complain on the stderr that tests compare.
        self.env["GCOV_ERROR_FILE"] = str(build / "gcov-errors")
        if not self.on_gpu:
            self.env["LD_LIBRARY_PATH"] = str(build / "testing/standin")
            self.env["KTRACE_SANITIZER"] = str(build / "testing/standin/libsanitizer-public.so")
        self.allowed_warnings, self.warnings, self.taps = [], [], []

    def allow_warnings(self, *patterns):
        """Lets this test cause the warnings in which one of these regular expressions is found."""
        self.allowed_warnings += patterns

    def note_warnings(self, text):
        """Takes ktrace's messages from a place that the taps miss, such as a terminal."""
        self.warnings += WARNING.findall(text)

    def unexpected_warnings(self):
        """Each once. A process that is still running gets a moment to end."""
        deadline = time.monotonic() + 5
        for tap in self.taps:
            tap.join(deadline - time.monotonic())
            self.note_warnings(tap.copy.decode(errors="replace"))
        return [
            warning
            for warning in dict.fromkeys(self.warnings)
            if not any(re.search(pattern, warning) for pattern in self.allowed_warnings)
        ]

    def share_adapters(self):
        """PyTorch's adapter takes seconds to build, so the tests of one session share it."""
        link = self.folder / "cache/ktrace/adapters"
        if not link.exists():
            shared = self.folder.parents[1] / "adapters"
            shared.mkdir(exist_ok=True)
            link.parent.mkdir(0o700, parents=True, exist_ok=True)
            link.symlink_to(shared)

    def start(self, *command, env=None, **options):
        if self.on_gpu and sys.executable in command:
            self.share_adapters()
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**self.env, **{k: str(v) for k, v in (env or {}).items()}},
            **{"cwd": self.folder, "text": True, "errors": "replace", **pipes, **options},
        )
        if process.stderr:
            self.taps.append(StderrTap(process))
        return process

    def execute(self, *command, status=0, **options):
        with self.start(*command, **options) as process:
            try:
                out, err = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        self.note_warnings(out or "")  # a program such as ctest passes stderr on as stdout
        assert status is None or process.returncode == status, (
            f"{command} gave {process.returncode}:\n{out[-3000:]}\n{err[-3000:]}"
        )
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def __call__(self, *arguments, **options):
        return self.execute(self.program, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, status=2, **options):
        """The one line with which a command fails."""
        lines = self(*arguments, status=status, **options).stderr.splitlines()
        assert len(lines) == 1 and lines[0].startswith("ktrace: "), lines
        return lines[0]

    def command(self, app):
        """A list as it is; "chain 5" is a scenario, and "state: texture" another program."""
        if not isinstance(app, str):
            return app
        program, _, arguments = app.rpartition(":")
        return [self.build / "testing" / (program or "scenario"), *arguments.split()]

    def record(self, app, *flags, out="run", **options):
        return self("run", "-o", out, *flags, "--", *self.command(app), **options)

    def record_harmlessly(self, app, *flags, **options):
        """Records, and checks that the application's output is that of a bare run."""
        with self.start(*self.command(app), env=options.get("env")) as bare:
            traced = self.record(app, *flags, **options)
            alone = bare.communicate(timeout=TIMEOUT)[0]
        assert traced.stdout == alone, f"with ktrace:\n{traced.stdout}\nwithout it:\n{alone}"
        return traced

    def without_leak_check(self):
        """For processes that LeakSanitizer cannot judge."""
        return {"ASAN_OPTIONS": self.env["ASAN_OPTIONS"] + ":detect_leaks=0"}

    def injected(self, **variables):
        return {"CUDA_INJECTION64_PATH": self.library} | {
            f"KTRACE_{name.upper()}": value for name, value in variables.items()
        }

    def captures(self, run="run"):
        rows = self.json("ls", run, "--captured")
        return [self.folder / row["capture"] for row in rows]

    def process(self, run="run"):
        (process,) = json.loads(self("export", run).stdout)["processes"]
        return process

    def replay(self, capture="run", *flags, **options):
        result = self("replay", capture, "--json", *flags, status=None, **options)
        assert result.stdout, result.stderr
        report = json.loads(result.stdout)
        codes = {"same": 0, "close": 0, "differs": 1, "fault": 1, "hang": 1, "unchecked": 3}
        assert result.returncode == codes[report["verdict"]]
        return report

    def assert_same(self, capture="run", *flags):
        report = self.replay(capture, *flags)
        assert report["verdict"] == "same" and report["changed_bytes"] > 0, report
        return report

    def generated(self, capture="run", status=0):
        """Generates a project, moves it, builds it, and gives what it prints."""
        self("generate", capture, "-o", "project")
        moved = (self.folder / "project").rename(self.folder / "moved é $project")
        self.execute("make", "-j4", "-C", moved)
        return self.execute(moved / "replay", status=status).stdout

    def recorder(self, run="run"):
        """The process id of the recorder that holds a run's journal."""
        journal = wait_until(lambda: next((self.folder / run).glob("*/journal"), None))
        for pid in filter(str.isdigit, os.listdir("/proc")):
            if journal in open_files(pid):
                return int(pid)
        raise AssertionError("the recorder is not running")

    def kill_both(self, recorder, application):
        """Leaves the journal as it is. The application may run between the two kills, and warn."""
        self.allow_warnings(RECORDER_DIED, RECORDING_STOPPED)
        os.kill(recorder, signal.SIGKILL)
        application.kill()
