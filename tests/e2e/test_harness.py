"""The harness notices ktrace's warnings, however a test runs the process that prints them."""

import pytest

pytestmark = pytest.mark.standin_only
NO_MATCH = "nothing was captured: no kernel matched 'absent'"


def supervised(kt):
    kt.record("steps", "-k", "absent")


def injected_and_never_read(kt):
    with kt.start(*kt.command("steps"), env=kt.injected(kernel="absent")) as process:
        process.stderr.close()
        process.stdout.read()


def sent_to_stdout(kt):
    kt.execute(
        "sh", "-c", '"$@" 2>&1', "sh", *kt.command("steps"), env=kt.injected(kernel="absent")
    )


@pytest.mark.parametrize("run", [supervised, injected_and_never_read, sent_to_stdout])
def test_a_warning_is_unexpected_until_it_is_allowed(kt, run):
    run(kt)
    kt.allow_warnings("some other warning")
    (warning,) = kt.unexpected_warnings()
    assert warning.startswith(NO_MATCH)
    kt.allow_warnings(NO_MATCH)
    assert kt.unexpected_warnings() == []
