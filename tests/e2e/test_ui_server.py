"""Whom the page's server answers, and what it reads for them."""

import re
import shutil
from pathlib import Path

import h5py
import made_up
import numpy as np
import pytest
import synthetic
from harness import TESTS
from made_up import PERIOD, spans
from samples import EXAMPLE
from served import serving
from timelines import Timeline

pytestmark = pytest.mark.standin_only
FINISHED = TESTS / "fixtures/v1/finished"
KERNELS = ["_Z4gemmILi64EEvv", "_Z4gemmILi128EEvv", "_Z11gemm_reducev"]
COUNT = 60_000


def test_the_overview_has_one_column_of_commands(kt):
    assert len({len(start) for start in re.findall(r"^  [a-z]+ +", kt("--help").stdout, re.M)}) == 1


@pytest.fixture
def server(kt):
    with serving(kt, FINISHED) as server:
        yield server


@pytest.fixture
def launches():
    rows = made_up.regular(COUNT, len(KERNELS))
    rows["status"][[5, 50_000]] = 1
    return rows


@pytest.fixture
def large(kt, launches):
    with serving(kt, made_up.write(kt.folder / "run/p", KERNELS, launches)) as server:
        yield server


def test_it_listens_only_on_loopback_with_a_new_token_each_time(kt, server):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", server.url)
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [s[1] for s in sockets if s[1].endswith(f":{server.port:04X}") and s[3] == "0A"]
    assert listening == [f"0100007F:{server.port:04X}"]
    with serving(kt, FINISHED) as other:
        assert other.root != server.root
    assert "Address already in use" in kt.refusal("ui", FINISHED, "--port", server.port, status=3)


def test_a_request_without_the_token_is_refused(server):
    near_miss = server.root[:-2] + ("1/" if server.root[-2] == "0" else "0/")
    for root in ("/", near_miss, server.root[:-2] + "/"):
        for path in ("", "main.js", "api/run"):
            response = server.request(root + path)
            assert response.status == 403 and b"token" in response.body


def test_a_foreign_host_or_origin_is_refused(server):
    own = f"127.0.0.1:{server.port}"
    for host in ("example.test", "localhost.example.test", f"{own}.example.test", ""):
        assert server.request(server.root, Host=host).status == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"https://{own}"):
        assert server.request(server.root + "api/gpu", "POST", Origin=origin).status == 403
    for host in (own, "localhost:9000"):  # the second as through a forwarded port
        assert server.request(server.root, Host=host, Origin=f"http://{host}").status == 200


def test_the_page_may_load_nothing_but_its_own_files(server):
    policy = server.request(server.root).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert set(re.findall(r" ([^ ;]+)(?:;|$)", policy)) == {"'none'", "'self'", "'script'"}


def test_bad_requests_get_words_and_the_server_lives(server):
    assert server.request(server.root + "api/generate?id=6").status == 405
    assert server.request(server.root + "api/gpu", "POST", body=b"x").status == 400
    assert server.request(server.root, Padding="x" * 33_000).status == 431
    assert server.request(server.root + "../trace.h5").status == 404
    for route, parameters, words in [
        ("launch", {"row": 12}, "there is no row 12"),
        ("launch", {"row": -1}, "not a whole number"),
        ("event", {"row": 2**64}, "not a whole number"),
        ("process", {"process": 1}, "there is no process 1"),
        ("launches", {"count": 257}, "from 0 to 256"),
        ("launches", {"query": ">5"}, "needs a time"),
        ("launches", {"query": "#x"}, "needs a number"),
        ("launches", {"query": "x" * 1025}, "at most 1024 bytes"),
        ("timeline", {"columns": 10**6}, "from 0 to 4096"),
        ("task", {"task": 99}, "there is no task"),
        ("file", {"name": "Makefile"}, "there is no project"),
    ]:
        assert words in server.refusal("GET", route, **parameters)
    assert server.get("launches", first=2**62, count=5)["launches"] == []


def test_only_a_projects_own_files_are_served(kt, server):
    assert server.task("generate", id=6)["status"] == 0
    secret = kt.folder / "secret"
    secret.write_text("private")
    (kt.folder / "ktrace-ui-1/project-1/link").symlink_to(secret)
    assert "link" not in [file["name"] for file in server.get("files")["files"]]
    for name in ("../../secret", "link", secret, "data", ""):
        assert "private" not in server.refusal("GET", "file", name=name)


@pytest.mark.parametrize("part", ["", "trace.h5", "captures", "captures/6-append.h5"])
def test_a_link_out_of_the_run_is_not_followed(kt, part):
    link = shutil.copytree(FINISHED, kt.folder / "run") / "vm-1040" / part
    with serving(kt, "run") as server:
        link.symlink_to(link.rename(kt.folder / "run-outside"))
        assert "leads out of the run" in server.refusal("POST", "show", id=6)
    assert "leads out of the run" in kt.refusal("ui", "run")


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], "needs a RUN"),
        (["--"], "needs a RUN"),
        (["absent"], "absent"),
        (["."], "is not a run"),
        (["/bin/true"], "write 'ktrace ui -- /bin/true'"),
        ([FINISHED, "other"], "does not expect"),
        ([FINISHED, "--port", "65536"], "--port"),
        ([FINISHED, "--source", "absent.cu"], "--source"),
    ],
)
def test_bad_usage_gets_one_line(kt, arguments, words):
    assert words in kt.refusal("ui", *arguments)


def test_a_damaged_process_does_not_hide_the_others(kt):
    run = shutil.copytree(FINISHED, kt.folder / "run")
    (run / "a-1").mkdir()
    (run / "a-1/trace.h5").write_text("not HDF5")
    with serving(kt, run) as server:
        assert "a-1/trace.h5" in server.refusal("GET", "process", process=0)
        assert server.get("process", process=1)["launches"] == 12


def test_the_launches_are_those_that_ls_lists(kt, server):
    keys = ["id", "nth", "grid", "block", "stream", "gpu_start", "gpu_end", "capture"]
    listed = [[row[key] for key in keys] for row in kt.json("ls", FINISHED)]
    assert [[row[key] for key in keys] for row in server.search()["launches"]] == listed
    assert (
        server.get("launch", row=1)["arguments"] == kt.process(FINISHED)["launches"][1]["arguments"]
    )


def test_a_search_finds_each_match_once_on_any_page(large, launches):
    time = launches["gpu_end"] - launches["gpu_start"]
    for query, wanted in {
        "": launches["id"] > 0,
        "GEMM": launches["id"] > 0,
        "kernel:gemm": launches["kernel"] < 2,
        "gemm<128 stream:8": (launches["kernel"] == 1) & (launches["stream"] == 8),
        ">8.99us": time > 8990,
        "reduce <1010ns": (launches["kernel"] == 2) & (time < 1010),
        "#4090-4100 thread:100": (launches["id"] >= 4090) & (launches["id"] <= 4100),
        "nth:19999-": launches["nth"] >= 19999,
        "is:failed": launches["status"] != 0,
        "is:captured": launches["id"] == 0,
        "absent": launches["id"] == 0,
    }.items():
        ids = launches["id"][wanted].tolist()
        for first in (0, len(ids) // 2, max(len(ids) - 3, 0)):
            answer = large.search(query, first=first)
            assert answer["matches"] == len(ids), query
            assert [row["id"] for row in answer["launches"]] == ids[first : first + 256], query


def test_the_slowest_come_first(large, launches):
    time = (launches["gpu_end"] - launches["gpu_start"]).astype(int)
    order = [row for row in np.argsort(-time, kind="stable") if launches["stream"][row] == 7]
    answer = large.search("stream:7", slowest=True, first=900)
    assert [row["row"] for row in answer["launches"]] == order[900:1000]


def test_the_timeline_loses_no_launch_at_any_zoom(large, launches):
    start, end = (launches[key].astype(int) - synthetic.START for key in ("gpu_start", "gpu_end"))
    for columns in (1, 50, 700):
        merged = spans(large.timeline(columns=columns), "stream")
        assert len(merged) <= 2 * columns
        assert sum(span["count"] for span in merged) == COUNT
        assert sum(span["busy"] for span in merged) == (end - start).sum()
    close = large.timeline(start=4090 * PERIOD, end=4110 * PERIOD - 1, columns=700)
    assert sorted((s["row"], s["start"], s["end"]) for s in spans(close, "stream")) == [
        (row, start[row], end[row]) for row in range(4089, 4109)
    ]


def test_streams_beyond_the_tracks_share_one(kt):
    launches = made_up.regular(500, 1)
    launches["stream"] = launches["id"]
    with serving(kt, made_up.write(kt.folder / "run/p", ["k"], launches)) as server:
        timeline = server.timeline(columns=10)
    assert len(timeline["tracks"]) < 100 and spans(timeline, "stream", -1)
    assert sum(span["count"] for span in spans(timeline, "stream")) == 500


def test_ranges_are_paired_across_blocks(kt):
    trace = Timeline()
    trace.mark("pop", 1)  # of nothing
    trace.mark("push", 10, "epoch")
    for time in range(100, 50_100, 10):
        trace.mark("push", time, "step")
        trace.mark("pop", time + 5)
    trace.mark("pop", 60_000)
    trace.mark("push", 70_000, "open")
    trace.write(kt.folder / "run/p")
    with serving(kt, "run") as server:
        whole = spans(server.timeline(columns=500), "ranges")
        close = spans(server.timeline(start=30_000_000, end=30_019_000, columns=500), "ranges")
    assert sum(span["count"] for span in whole) == 5002
    assert [span["label"] for span in whole if span["lane"] == 0] == ["epoch", "open"]
    assert sorted((s["lane"], s["label"], s["start"] / 1000, s["end"] / 1000) for s in close) == [
        (0, "epoch", 10, 60_000),
        (1, "step", 30_000, 30_005),
        (1, "step", 30_010, 30_015),
    ]


def test_the_memory_track_follows_allocations_and_frees(kt):
    kt.record("steps")
    with serving(kt, "run") as server:
        timeline = server.timeline(columns=1)
        (level,) = spans(timeline, "memory")
        later = server.timeline(start=level["end"] + 1, end=level["end"] + 2, columns=1)
    assert (timeline["peak"], level["busy"], later["in_use"]) == (24_000, 12_000, 12_000)


def floats(text):
    return np.frombuffer(bytes.fromhex(text), "f4")


def test_a_picture_agrees_with_numpy(kt):
    kt.record("large 3", "-n", "2")
    with h5py.File(kt.captures()[0]) as file:
        before, after = (file[f"{m}/0"][:][8:].tobytes() for m in ("before", "after"))
    count = 1536 * 512
    before, after = (np.frombuffer(data, "f4", count) for data in (before, after))
    with serving(kt, "run") as server:
        view = {"id": 2, "type": "f32", "offset": 8, "count": count}
        picture = server.task("picture", **view, columns=512)["output"]
        nan = server.task("window", **view, seek="nan", first=100_000, length=1)["output"]
    assert (picture["width"], picture["height"]) == (256, 256)
    assert picture["changed"] == np.count_nonzero(before.view("u4") != after.view("u4"))
    marks = np.frombuffer(bytes.fromhex(picture["marks"]), "u1")
    for shift, (moment, values) in enumerate({"before": before, "after": after}.items()):
        finite, found = values[np.isfinite(values)].astype("f8"), picture[moment]
        assert found["nans"] == np.isnan(values).sum() > 0
        assert np.float32(found["least"]) == finite.min()
        assert np.float32(found["greatest"]) == finite.max()
        edges = (picture["low"], picture["low"] + 64 * picture["bin"])
        assert found["bins"] == pytest.approx(np.histogram(finite, 64, edges)[0], abs=2)
        cells = values.reshape(256, 6, 256, 2).swapaxes(1, 2).reshape(-1, 12)
        assert np.array_equal(marks & (4 << shift) != 0, np.isnan(cells).any(1))
        clean = np.isfinite(cells).all(1)
        assert np.allclose(floats(found["means"])[clean], cells[clean].astype("f8").mean(1))
    either = np.flatnonzero(np.isnan(before) | np.isnan(after))
    assert nan["found"] == either[either >= 100_000][0] and "NaN" in nan["values"][0].values()


@pytest.mark.parametrize("name", ["i8", "u16", "f16", "i32", "f64"])
def test_a_picture_reads_each_width_of_element(kt, name):
    with h5py.File(EXAMPLE) as file:
        values = file["after/1"][:].view(f"{name[0]}{int(name[1:]) // 8}")
    with serving(kt, EXAMPLE) as server:
        found = server.task("picture", buffer=1, type=name)["output"]["after"]
    assert [values.dtype.type(found[end]) for end in ("least", "greatest")] == [
        values.min(),
        values.max(),
    ]
    assert found["mean"] == pytest.approx(values.astype("f8").mean())
    assert (found["zeros"], sum(found["bins"])) == (np.count_nonzero(values == 0), len(values))


def test_a_capture_alone_is_served_and_its_changes_are_found_in_turn(kt):
    with serving(kt, EXAMPLE) as server:
        assert server.get("run")["processes"] == []
        view = {"buffer": 1, "type": "f32", "length": 8, "columns": 8}
        found = [0]
        for _ in range(8):
            window = server.task("window", **view, seek="change", first=found[-1] + 1)["output"]
            found.append(window["found"])
        assert found[1:] == [*range(497, 504), 497]
        assert window["first"] == 496 and window["values"][:2] == [
            {"before": "0.0", "after": "0.0", "changed": False},
            {"before": "0.0", "after": "16.0", "changed": True},
        ]
        for wrong, words in [
            ({"buffer": 9}, "no buffer 9"),
            ({"offset": 2}, "multiple of 4"),
            ({"offset": 4000}, "holds 0 f32 elements"),
            ({"count": 1001}, "holds 1000 f32 elements"),
        ]:
            assert words in server.task("picture", **view | wrong)["log"]


def test_what_a_capture_lacks_is_not_shown_as_values(kt):
    with serving(kt, TESTS / "fixtures/v1/killed") as server:
        picture = server.task("picture", id=1, type="u8")["output"]
        assert "before" in picture and "after" not in picture
    shrunk = TESTS / "fixtures/v2/shrunk.h5"
    buffers = kt.json("show", shrunk)["buffers"]
    index, buffer = max(enumerate(buffers), key=lambda pair: pair[1]["dropped_bytes"])
    with serving(kt, shrunk) as server:
        picture = server.task("picture", buffer=index, type="u8")["output"]
    assert picture["before"]["numbers"] == buffer["size"] - buffer["dropped_bytes"] < buffer["size"]
