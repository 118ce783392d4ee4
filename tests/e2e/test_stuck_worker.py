"""Workers of `test` and `pack --shrink` that get stuck where --wait does not reach."""

import pytest

pytestmark = pytest.mark.standin_only
STUCK = r"a worker has been stuck for \d+ minutes"

# A worker stops where the stand-in driver would have it die, or with STUCK_AT_START before it does
# anything. The supervisor's waits run out at once while its worker is stopped, and never otherwise.
PRELOADED = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int raise(int signal)
{
    return kill(getpid(), signal == SIGKILL ? SIGSTOP : signal);
}

__attribute__((constructor)) static void start(void)
{
    if (!strcmp(program_invocation_short_name, "ktrace-worker") && getenv("STUCK_AT_START"))
        raise(SIGSTOP);
}

int poll(struct pollfd *files, nfds_t count, int timeout)
{
    for (;;) {
        siginfo_t child = { 0 };
        waitid(P_ALL, 0, &child, WSTOPPED | WNOHANG | WNOWAIT);
        long pause = child.si_pid ? 0 : 1000000;
        int ready = ppoll(files, count, &(struct timespec){ 0, pause }, NULL);
        if (ready || child.si_pid)
            return ready;
    }
}

/* What a call of poll() can become under _FORTIFY_SOURCE, which Ubuntu's gcc sets. */
int __poll_chk(struct pollfd *files, nfds_t count, int timeout, size_t size)
{
    return poll(files, count, timeout);
}
"""


@pytest.fixture(autouse=True)
def stuck_at_launch_7(kt):
    kt.record("steps", "--all", "--launch", "6-8")
    (kt.folder / "stuck.c").write_text(PRELOADED)
    kt.execute("cc", "-shared", "-fPIC", "-o", "stuck.so", "stuck.c")
    kt.env["LD_PRELOAD"] = str(kt.folder / "stuck.so")
    kt.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    kt.env["STANDIN_EDIT"] = "EDIT death"


def test_it_fails_its_case_alone(kt):
    kt.allow_warnings(STUCK)
    result = kt("test", "run", status=1)
    assert "FAILED run:7" in result.stdout and "2 passed, 1 failed" in result.stdout
    assert "a worker has been stuck for 10 minutes; ending it" in result.stderr


def test_a_long_wait_is_not_cut_short(kt):
    kt.allow_warnings(STUCK)
    assert "stuck for 70 minutes" in kt("test", "run:7", "--wait", "60min", status=1).stderr


def test_one_that_never_begins_ends_the_test(kt):
    kt.allow_warnings(STUCK)
    messages = kt("test", "run", env={"STUCK_AT_START": 1}, status=3).stderr
    assert "stuck for 10 minutes" in messages and "before it had begun" in messages


def test_shrinking_leaves_that_capture_whole(kt):
    kt.allow_warnings(STUCK, "stays whole: its replay ended the process")
    messages = kt("pack", "run", "-o", "suite.h5", "--shrink").stderr
    assert "'run:7' stays whole" in messages and "run:8" not in messages
