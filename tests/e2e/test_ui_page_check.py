"""The findings of --check in the page, in a real browser."""

import shutil

import h5py
import pytest
from served import serving
from test_ui_check import change, file_of
from test_ui_page import DOWN, await_timeline, view_of

pytestmark = pytest.mark.standin_only
GUTTER, STREAM_HEIGHT = 132, 28  # as in timeline_paint.js
# The lanes of streams in which a column of the timeline has the colour of a proven finding.
MARKED_LANES = """
    const [x, height] = arguments;
    const wanted = getComputedStyle(document.documentElement).getPropertyValue("--bad").trim();
    const lanes = new Set();
    const { data } = tracks.getContext("2d").getImageData(x, 0, 1, tracks.height);
    for (let y = 0; y < tracks.height; y++) {
      const hex = [...data.slice(4 * y, 4 * y + 3)].map((n) => n.toString(16).padStart(2, "0"));
      if (`#${hex.join("")}` === wanted && y % height > 1 && y % height < height - 2)
        lanes.add(Math.floor(y / height));
    }
    return [...lanes];
"""


def open_findings(page, server):
    page.open(server, "view=launches")
    await_timeline(page)


def zoom_to_finding(page, server):
    """Gives the x of the middle of each side."""
    page.click(".finding .zoom")
    page.see(".finding[aria-current]")
    page.driver.execute_async_script("requestAnimationFrame(arguments[0])")  # it has been painted
    start, length = view_of(page)
    width = page.script("return tracks.clientWidth") - GUTTER
    middles = [
        (place["gpu_start"] + place["gpu_end"]) / 2 if place["gpu_end"] else place["time"]
        for place in server.get("findings")["findings"][0]["places"]
    ]
    return [round(GUTTER + (time - start) / length * width) for time in middles]


def click_side(page, x, lane, tip):
    y = lane * STREAM_HEIGHT + STREAM_HEIGHT // 2
    page.point_at("#tracks", x, y).perform()
    page.see("#tip", tip)
    page.point_at("#tracks", x, y).click().perform()


def test_clicks_lead_from_the_summary_to_both_sides_of_a_race(kt, page):
    kt.record("missing-wait 0", "--check")
    with h5py.File(file_of(kt, "trace.h5")) as file:
        first = int(file["launches"]["call_start"][0])
    starts = [first, first + 20_000]
    change(kt, "trace.h5", "launches", [0, 1], gpu_start=starts, gpu_end=[t + 1000 for t in starts])
    with serving(kt, "run") as server:
        page.open(server)
        page.see("#summary .notice", "--check: 1 finding")
        page.click(".show-findings")
        await_timeline(page)
        text = page.text(".finding")
        (finding,) = server.get("findings")["findings"]
        assert text.split()[:5] == ["1", "Race", "proven", "5", "times"]
        assert all(finding[key] in text for key in ("text", "evidence", "remedy"))
        assert text.count("check_scenarios.c:") == 2

        fill, divide = zoom_to_finding(page, server)
        assert view_of(page)[1] == pytest.approx(2 * 21_000)
        # The line leaves the producer's lane, and arrives in the consumer's.
        assert page.script(MARKED_LANES, (3 * fill + divide) // 4, STREAM_HEIGHT) == [1]
        assert page.script(MARKED_LANES, (fill + 3 * divide) // 4, STREAM_HEIGHT) == [2]
        click_side(page, divide, 2, "Race, proven: launch 2")
        page.see("#inspector h2", "#2")
        page.click(".side button", "fill")
        page.see("#inspector h2", "#1")

        zoomed = view_of(page)
        page.driver.refresh()
        await_timeline(page)
        page.until(lambda: view_of(page) == zoomed, "the same view after a reload")
        assert page.errors() == []


def test_a_side_that_is_no_launch_selects_its_event(kt, page):
    kt.record("early-free 0", "--check")
    with serving(kt, "run") as server:
        open_findings(page, server)
        _, free = zoom_to_finding(page, server)
        click_side(page, free, 1, "It has no GPU times")
        page.see("#inspector h2", "free")
        assert page.errors() == []


def test_the_nodes_of_a_graph_with_no_gpu_times_are_marked_apart_on_a_lane_of_their_own(kt, page):
    kt.record("missing-edge 0", "--check", "--no-timing")
    with serving(kt, "run") as server:
        open_findings(page, server)
        for x, name in zip(zoom_to_finding(page, server), ("#1", "#9"), strict=True):
            click_side(page, x, 0, name)
            page.see("#inspector h2", name)
        assert page.errors() == []


def test_another_kind_marks_its_launch(kt, page):
    kt.record("half-filled 0", "--check")
    with serving(kt, "run") as server:
        open_findings(page, server)
        _, divide = zoom_to_finding(page, server)
        click_side(page, divide, 0, "Uninitialised read, proven")
        page.see("#inspector h2", "#2")
        page.click(".side button", "allocation")
        page.see("#inspector h2", "alloc")
        assert page.errors() == []


def test_names_stay_text_and_a_side_needs_no_place(kt, page):
    markup = "<img src=x><b>bold</b>"
    kt.record("missing-wait 0", "--check")
    texts = dict.fromkeys(("label", "tensor", "source_file"), markup.encode())
    change(kt, "check.h5", "sides", launch=99, time=0, source_line=7, **texts)
    change(kt, "check.h5", "findings", text=markup.encode(), remedy=markup.encode())
    with serving(kt, "run") as server:
        page.open(server, "view=launches&finding=0")
        await_timeline(page)
        assert page.text(".finding").count(markup) == 8
        assert not page.all("#findings :is(img, b, button)") and page.errors() == []


def test_what_is_suppressed_unchecked_or_incomplete_is_said(kt, page):
    kt.record("flag 0", "--check")
    kt.record("flag 1", "--check", out="fixed")
    kt.execute(kt.scenario, "missing-wait", "0", env=kt.injected(out="unchecked", check=1))
    rules = kt.folder / "ktrace.suppress"
    for run, rule, status, said in [
        ("run", "race append", "no findings, 1 suppressed", "ktrace.suppress hides 1 finding"),
        ("run", "rice append", "1 finding", "Nothing is suppressed: ktrace.suppress:1: 'rice'"),
        ("fixed", "", "no findings, partly unchecked", "signal to each other"),
        ("unchecked", "", "no findings, incomplete", "The check is incomplete: 'ktrace run' has"),
    ]:
        rules.write_text(rule)
        with serving(kt, run) as server:
            open_findings(page, server)
            assert page.text("#check-status") == status
            page.see("#findings .notice", said)
            assert not page.all("#findings .good") and page.errors() == []


def test_only_a_process_that_was_checked_has_the_list(kt, page):
    kt.record("overrun 0", "--check", out="checked")
    kt.record("overrun 0", out="plain")
    for run, name in (("plain", "first"), ("checked", "second")):
        (process,) = kt.folder.glob(f"{run}/*/trace.h5")
        shutil.copytree(process.parent, kt.folder / "run" / name)
    with serving(kt, "plain") as server:
        page.open(server)
        page.see("#summary .tiles")
        assert not page.all(".show-findings")
    with serving(kt, "run") as server:
        open_findings(page, server)
        assert not page.all("#findings")[0].is_displayed()
        page.see("#process").send_keys(DOWN)
        page.see(".finding", "Overrun")
        page.open(server)
        page.see("#summary .notice", "--check of second: 1 finding")
        page.click(".show-findings")
        page.see(".finding", "Overrun")
        assert page.errors() == []
