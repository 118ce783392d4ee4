"""--on-fault warns about its snapshot only when the snapshot cannot be written."""

import pytest
from harness import wait_until
from known_warnings import NO_FAULT_FOUND

WARNING = "the snapshot of --on-fault could not be written"


@pytest.mark.parametrize("app", ["steps 5", "chain 5", "large 4"])
def test_a_healthy_run_gets_no_warning_and_no_note(kt, app):
    kt.allow_warnings(NO_FAULT_FOUND)
    assert WARNING not in kt.record_harmlessly(app, "--on-fault").stderr
    assert kt.process()["notes"] == []
    assert [path.name for path in kt.folder.glob("run/*/*")] == ["trace.h5"]


@pytest.mark.standin_only
def test_a_snapshot_that_cannot_be_written_warns_even_though_no_launch_faults(kt):
    kt.allow_warnings(WARNING, NO_FAULT_FOUND)
    with kt.start(kt.program, "run", "-o", "run", "--on-fault", "--", *kt.command("server")) as app:
        journal = wait_until(lambda: next(kt.folder.glob("run/*/journal"), None))
        journal.with_name("chunks").touch()  # a file where the folder has to go
        messages = app.communicate("\n")[1]
    (note,) = kt.process()["notes"]
    assert note.startswith(WARNING) and "chunks" in note
    assert messages.count(note) == 1
