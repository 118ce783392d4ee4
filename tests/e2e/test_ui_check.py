"""The server's routes for the findings of --check."""

import shutil

import h5py
import pytest
from served import serving
from test_check import BUGS

pytestmark = pytest.mark.standin_only
EVENT_KINDS = {"upload": "copy", "download": "copy"}


def file_of(kt, name):
    (path,) = kt.folder.glob(f"run/*/{name}")
    return path


def change(kt, name, table, rows=slice(None), **values):
    """Sets fields in some rows of one of the run's tables."""
    with h5py.File(file_of(kt, name), "r+") as file:
        data = file[table][:]
        for field, value in values.items():
            data[field][rows] = value
        file[table][:] = data


@pytest.mark.parametrize("name", BUGS)
def test_findings_are_those_of_why_and_each_side_leads_to_its_row(kt, name):
    kt.record(f"{name} 0", "--check")
    why = kt.json("why", "run", status=1)
    with serving(kt, "run") as server:
        assert server.get("checks")["processes"] == [
            {"process": 0, "count": 1, "check": why["check"]}
        ]
        answer = server.get("findings")
        (finding,) = answer["findings"]
        places = finding.pop("places")
        assert answer["check"] == why["check"] and finding.items() <= why["findings"][0].items()
        for side, place in zip(finding["sides"], places, strict=True):
            if side["operation"] == "launch":
                row = server.get("launch", row=place["launch"])
                assert row["id"] == side["id"]
            else:
                row = server.get("event", row=place["event"])
                assert row["kind"] == EVENT_KINDS.get(side["operation"], side["operation"])
                assert row["after_launch"] == side["after_launch"]
                start = int(row["source" if side["access"] == "read" else "address"], 16)
                assert 0 <= int(finding["address"], 16) - start < row["bytes"]
            assert all(place[key] == row[key] for key in ("stream", "gpu_start", "gpu_end"))
            assert place["time"] >= row["call_start"]


def test_a_run_without_the_check_has_none(kt):
    kt.record("missing-wait 0", "--record")
    with serving(kt, "run") as server:
        assert server.get("checks")["processes"] == []
        answer = server.get("findings")
        assert (answer["check"], answer["findings"]) == (None, [])
        assert "process" in server.refusal("GET", "findings", process=1)


def test_a_launch_is_found_by_its_id_among_launches_that_have_none(kt):
    kt.record("missing-wait 0", "--check")
    change(kt, "trace.h5", "launches", id=[0, 3, 0, 0, 0, 0, 8, 0, 9, 0])
    with serving(kt, "run") as server:
        for ids, rows in [([3, 9], [1, 8]), ([2, 8], [None, 6]), ([5, 10], [None, None])]:
            change(kt, "check.h5", "sides", launch=ids)
            (finding,) = server.get("findings")["findings"]
            assert [place.get("launch") for place in finding["places"]] == rows
            for side, place in zip(finding["sides"], finding["places"], strict=True):
                assert place["time"] and ("launch" in place or place["stream"] == side["stream"])


def test_a_free_that_the_driver_did_not_see_has_a_time_and_no_row(kt):
    kt.record("early-free 0", "--check")
    with h5py.File(file_of(kt, "check.h5")) as file:
        during_launch = file["sides"]["time"][0]
    change(kt, "check.h5", "sides", 1, time=during_launch, stream=0)
    with serving(kt, "run") as server:
        launch, free = server.get("findings")["findings"][0]["places"]
        assert "event" not in free and (free["time"], free["stream"]) == (launch["time"], 0)


def test_suppressions_are_read_again_and_a_bad_file_hides_nothing(kt):
    kt.record("missing-wait 0", "--check")
    rules = kt.folder / "ktrace.suppress"
    with serving(kt, "run") as server:
        rules.write_text("race fill divide\n")
        answer = server.get("findings")
        assert (answer["findings"], answer["check"]["suppressed"]) == ([], 1)
        assert server.get("checks")["processes"][0]["count"] == 0
        rules.write_text("race fill divide\nrice fill\n")
        answer = server.get("findings")
        assert len(answer["findings"]) == 1
        assert "ktrace.suppress:2: 'rice' is not one of" in answer["suppressions_problem"]


def test_a_damaged_result_is_incomplete(kt):
    kt.record("overrun 0", "--check")
    file_of(kt, "check.h5").write_text("damaged")
    with serving(kt, "run") as server:
        answer = server.get("findings")
        assert answer["findings"] == [] and "HDF5" in answer["check"]["incomplete"]


def test_a_result_that_is_a_link_out_of_the_run_is_refused(kt):
    kt.record("overrun 0", "--check")
    path = file_of(kt, "check.h5")
    with serving(kt, "run") as server:
        path.symlink_to(shutil.move(path, kt.folder / "outside.h5"))
        for route in ("checks", "findings"):
            assert "leads out of the run" in server.refusal("GET", route)
    assert "leads out of the run" in kt.refusal("ui", "run")
