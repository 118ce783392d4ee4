"""The page, in a real browser."""

import shutil
import tarfile

import made_up
import pytest
import python_app
import timelines
from described import describe, tensor
from harness import TESTS
from known_warnings import AFTER_FAULT, NO_GPU_TIMES
from samples import EXAMPLE
from served import serving, without_gpu
from test_advice import program, summarise
from timelines import Timeline

pytestmark = pytest.mark.standin_only
FINISHED = TESTS / "fixtures/v1/finished"
# WebDriver's codes.
ENTER, END, DOWN, ESCAPE, SHIFT = "\ue007", "\ue010", "\ue015", "\ue00c", "\ue008"


def view_of(page):
    """The start and length of what the timeline shows."""
    start, end = page.script("return [tracks.dataset.start, tracks.dataset.end].map(n => +n || 0)")
    return start, end - start


def await_timeline(page):
    """Its height moves the list and the inspector, so a click on either must come after it."""
    page.see("#tracks[aria-busy=false]")


def test_clicks_lead_from_the_list_to_a_downloaded_project(kt, page):
    with serving(kt, FINISHED, env=without_gpu()) as server:
        page.open(server)
        page.click("nav button", "Launches")
        page.see("#matches", "12 launches")
        await_timeline(page)
        page.click("#rows .row", "captured")
        page.see("#inspector", "Graph node")
        page.click("#open-capture")
        assert page.see("#values .changed").text.split() == ["2", "23"]
        assert not page.all("#values button, #history, #from-replay")  # it is in no recording
        page.see("#replay-outcome", "Replay needs a GPU: ")
        assert not page.see("#replay").is_enabled()
        page.click("#generate")
        page.see("#source", "int main")
        page.see("#project .command", "ktrace generate")
        page.click("#project .item", "Makefile")
        page.see("#source", "sanitize")
        page.click("#download")
        download = page.downloads / "project-1.tar.gz"
        page.until(download.exists, "the download")
        assert page.errors() == []
    with tarfile.open(download) as archive:
        source = archive.extractfile("project-1/replay.cu").read()
    assert source == (kt.folder / "ktrace-ui-1/project-1/replay.cu").read_bytes()


def test_a_capture_opens_on_its_tensors(kt, page):
    kt.record("steps", "-n", "1", "-k", "scale")  # 0 to 999 each become 2x + 1
    describe(
        kt.captures()[0],
        tensor("turned", "f32", [4, 100], [1, 4], role="out"),
        tensor("pairs", "c64", [3, 2], [4, 1]),
    )
    with serving(kt, "run", env=without_gpu()) as server:
        page.open(server)
        page.click("nav button", "Capture")
        page.see("#tensors [aria-current=true]", "f32[4, 100], out")
        page.see("#changed", "400 of 400 elements changed")
        assert page.text("#values tbody tr", "[0, 8]").split()[2:6] == [
            "32.0",
            "65.0",
            "36.0",
            "73.0",
        ]
        page.see("#outside", "2,400 bytes just past the end of turned")
        page.click("#tensors .item", "pairs")
        page.see("#changed", "12 of 12 real and imaginary parts changed")
        page.click(".arguments .link", "turned")
        page.see("#changed", "400 of 400")
        assert page.errors() == []


def test_a_launch_from_python_shows_its_line_and_its_stack(kt, page):
    python_app.record(kt, "model", "-n", "1")
    line = f"{python_app.SCRIPT}:{python_app.line_of('the layer')} in layer"
    with serving(kt, "run", env=without_gpu()) as server:
        page.open(server)
        page.see("#summary", "Time by line")
        page.see("#summary", line)
        page.click("nav button", "Launches")
        page.see("#matches", "6 launches")
        await_timeline(page)
        page.click("#rows .row", "captured")
        page.see("#inspector", line)
        page.click("#inspector summary")
        page.see("#inspector", "site-packages/ops.py:2 in multiply")
        page.click("#open-capture")
        page.see("#capture", line)
        assert page.errors() == []


def test_a_module_leads_from_the_summary_to_its_launches(kt, page):
    timelines.model().write(kt.folder / "run/p-1")
    with serving(kt, "run", env=without_gpu()) as server:
        page.open(server)
        for text in ("Median step", "layers.*.mlp (32 modules)", "Time by operator"):
            page.see("#summary", text)
        page.click("#summary button.link", "layers.*.attn")
        page.see("#matches", "96 of 486")
        await_timeline(page)
        page.click("#rows .row", "step 1 · layers.2.attn · aten::bmm")
        page.see("#inspector", "step 1 · layers.2.attn · aten::bmm")
        page.click("#inspector summary", "Operators")
        page.see("#inspector", "aten::matmul")
        assert page.errors() == []


def test_keys_alone_capture_and_a_click_replays(kt, page):
    with serving(kt, "--", *kt.command("values")) as server:
        page.open(server)
        page.see("#gpu", "stand-in")
        page.press("/", "copy_wide")
        page.see("#matches", "1 of 2")
        page.press(DOWN)
        page.see("#inspector", "again, and saves this launch")
        page.press(ENTER, ENTER)
        page.see("#capture .command", "-k _Z9copy_widePKxPxPKfPf -n 1 --kill")
        page.see("#values", "-9223372036854775808")
        page.click("#capture .item:has(.warn)", "NaN")
        page.see("#values ins.not-finite", "NaN")
        page.click("#replay")
        page.see("#verdict", "same")
        page.see("#replay-outcome .command", "ktrace replay ktrace-ui-1/capture-1/")
        page.driver.back()
        page.see("#rows .row", "captured")
        assert page.errors() == []


def test_the_summary_gives_advice_and_leads_to_a_kernels_launches(kt, page):
    trace = Timeline()
    for t in range(1000, 11_000, 1000):
        trace.launch("_Z4sortILi1EEvv", (t - 9, t - 5), (t, t + 300))
        trace.launch("_Z4sortILi2EEvv", (t - 5, t), (t + 300, t + 400))
        for kind, call in (("alloc", (t + 500, t + 800)), ("free", (t + 800, t + 950))):
            trace.event("cuMemAlloc", kind, call, to="device", address=0x1000, bytes=1000)
    trace.write(kt.folder / "run/p")
    (advice,) = kt.json("summary", "run")["advice"]
    with serving(kt, "run") as server:
        page.open(server)
        card = page.see(".advice", "alloc-churn").text
        assert all(text in card for text in ("4.50 ms", advice["finding"], advice["remedy"]))
        assert page.see(".kernels tr", "sort<1>").text.split()[-1] == "75.0%"
        page.see("#summary .command", "ktrace summary run --json")
        page.click(".kernels button", "sort<2>")
        page.see("#matches", "10 of 20")
        page.see("#launch-1", "<2>")
        assert page.errors() == []


def test_a_call_site_comes_with_its_callers(kt, page):
    (advice,) = summarise(kt, program(kt, "habits"), "wrapped")["advice"]
    with serving(kt, "run") as server:
        page.open(server)
        page.see(".advice .caller", f"called by {advice['site']['callers'][0]}")


def test_an_endless_capture_is_found_after_a_reload_and_kept_when_ended(kt, page):
    kt.record("steps")
    endless = ["sh", "-c", '"$0" steps; echo idle now; exec sleep 300', kt.scenario]
    with serving(kt, "run", "--", *endless) as server:
        server.post("capture", row=7)
        page.open(server, "view=launches&launch=0")
        await_timeline(page)
        page.see("#inspector", "again, and saves this launch")
        page.click("#show-rerun")
        page.see("#inspector .log", "idle now")
        page.click("#inspector button", "End it")
        page.see("#capture .chip", "launch 8")
        page.see("#values .changed")
        assert page.errors() == []


def test_an_application_that_fails_has_its_status_told(kt, page):
    with serving(kt, FINISHED, "--", "sh", "-c", "echo no licence; exit 4") as server:
        page.open(server, "view=launches&launch=0")
        await_timeline(page)
        page.click("#start-capture")
        page.see("#inspector .notice.bad", "ended with status 4")
        page.see("#inspector .log", "no licence")


def test_a_capture_after_a_fault_claims_no_inputs(kt, page):
    kt.allow_warnings(AFTER_FAULT, NO_GPU_TIMES)
    kt.record("fault", "--launch", "4", status=None)
    with serving(kt, "run") as server:
        page.open(server, "view=capture")
        page.see("#capture .notice", "earlier work had already failed")
        assert "inputs were saved" not in page.see("#capture").text


def test_enter_at_once_picks_the_first_match_of_what_was_typed(kt, page):
    run = made_up.write(kt.folder / "run/p", ["even", "odd"], made_up.regular(10, 2))
    with serving(kt, run) as server:
        page.open(server, "view=launches&launch=4")
        page.see("#launch-0")
        page.press("/", "odd", ENTER)
        page.see("#inspector h2", "#2")


def test_a_search_that_starts_during_typing_erases_nothing(kt, page):
    run = made_up.write(kt.folder / "run/p", ["even", "odd"], made_up.regular(10, 2))
    with serving(kt, run) as server:
        page.open(server, "view=launches")
        page.see("#launch-0")
        page.script(
            "search.value = 'odd'; search.dispatchEvent(new Event('input')); slowest.click()"
        )
        page.see("#matches", "the slowest 5")


def test_a_narrow_window_hides_nothing_of_the_header(kt, page):
    with serving(kt, FINISHED) as server:
        page.open(server)
        page.see("#gpu")
        page.driver.set_window_size(520, 900)
        try:
            page.until(lambda: page.script("return innerWidth") <= 520)
            assert page.script("return help.getBoundingClientRect().right <= innerWidth")
        finally:
            page.driver.set_window_size(1440, 1000)


def test_a_name_full_of_html_stays_text(kt, page):
    name = """<img src=x onerror="document.title='ran'"><b>&amp;</b></script>"""
    run, trace = kt.folder / "<i>run", Timeline()
    trace.launch(name, call=(1, 2), gpu=(3, 100), nth=1)
    trace.write(run / "<u>process", command=name[:60], host="<s>host")
    with serving(kt, run, "--", "echo", name) as server:
        page.open(server)
        page.see(".kernels", name)
        page.click("nav button", "Launches")
        page.see("#inspector", "<s>host")
        await_timeline(page)
        page.click("#rows .row", name)
        page.see("#inspector .signature", name)
        page.point_at("#tracks", 700, 14).click().perform()
        page.see("#tip", name)
        page.click("#start-capture")
        page.see("#inspector .log", name)
        page.see("#inspector .notice.bad", "nothing was recorded")
        assert page.all("main img, #tip img, b, body script, i, u, s") == []
        assert page.driver.title == f"{run} · ktrace" and page.errors() == []


def test_a_long_list_and_its_timeline_are_moved_through(kt, page):
    count = 200_000  # more than the list scrolls pixel by pixel
    run = made_up.write(kt.folder / "run/p", ["even", "odd"], made_up.regular(count, 2))
    with serving(kt, run) as server:
        page.open(server, "view=launches")
        await_timeline(page)
        page.see("#matches", f"{count:,} launches")
        whole = view_of(page)
        page.click("#launch-0")
        page.press(END)
        page.see("#inspector h2", f"#{count}")
        assert len(page.all("#rows .row")) < 60
        page.press("f")
        start, length = view_of(page)
        assert start < count * made_up.PERIOD < start + length < start + 20 * made_up.PERIOD
        page.press("0")
        assert view_of(page) == whole
        page.click("#zoom-in")
        assert view_of(page)[1] == pytest.approx(whole[1] / 3)

        # The second track is stream 8, which has the launches of "odd".
        page.point_at("#tracks", 700, 42).click().perform()
        page.until(lambda: f"#{count}" not in page.text("#inspector h2", "odd"))
        picked = int(page.text("#rows [aria-selected=true]", "odd").split()[0])
        assert count / 3 < picked < 2 * count / 3
        page.driver.refresh()
        page.see("#inspector h2", f"#{picked}")
        await_timeline(page)
        page.see("#matches", f"{count:,} launches")
        page.see("#rows [aria-selected=true]", str(picked))
        page.script("scroller.scrollTop = 0")
        page.see("#launch-0")
        assert page.errors() == []


def test_the_address_follows_a_pick_at_once_and_a_held_key_in_the_end(kt, page):
    # In one script, so that no timer can run between the keys and the look at the address.
    hold_down = """
        let writes = 0;
        history.replaceState = (...all) => {
            writes++;
            History.prototype.replaceState.apply(history, all);
        };
        for (let i = 0; i < arguments[0]; i++)
            scroller.dispatchEvent(new KeyboardEvent("keydown", { key: arguments[1 + (i % 2)] }));
        return [location.hash, writes];"""
    run = made_up.write(kt.folder / "run/p", ["only"], made_up.regular(10, 1))
    with serving(kt, run) as server:
        page.open(server, "view=launches&launch=0")
        page.see("#launch-0[aria-selected=true]")
        assert page.script(hold_down, 1, "ArrowDown") == ["#view=launches&launch=1", 1]
        assert page.script(hold_down, 300, "Home", "End")[1] < 100
        page.until(lambda: page.driver.current_url.endswith("launch=9"), "the last address")
        assert page.errors() == []


def test_the_pointer_measures_pans_and_picks_an_event(kt, page):
    trace = Timeline()
    trace.event("cuMemcpyHtoD", "copy", (100, 1100), (100, 1100), "device", "pinned", bytes=10**6)
    trace.write(kt.folder / "run/p")
    with serving(kt, "run") as server:
        page.open(server, "view=launches")
        page.see("#rows", "launched no kernel")
        await_timeline(page)
        per_pixel = view_of(page)[1] / (page.see("#tracks").size["width"] - 132)
        drag = page.point_at("#tracks", 400, 14).key_down(SHIFT).click_and_hold()
        drag.move_by_offset(200, 0).release().key_up(SHIFT).perform()
        start, length = view_of(page)
        assert length == pytest.approx(200 * per_pixel, rel=0.01)
        page.point_at("#tracks", 600, 14).click_and_hold().move_by_offset(
            -99, 0
        ).release().perform()
        assert start < view_of(page)[0] < start + length / 5
        page.point_at("#ruler", 1200, 10).click().perform()
        assert view_of(page)[0] > start + 2 * length
        page.point_at("#tracks", 600, 14).click().perform()
        assert "1.00 GB/s" in page.see("#inspector", "pinned memory at").text
        assert page.errors() == []


def test_each_process_has_its_own_launches(kt, page):
    for name, count in (("first", 3), ("second", 5)):
        made_up.write(kt.folder / "run" / name, [f"of_{name}"], made_up.regular(count, 1))
    (kt.folder / "run/third").mkdir()
    (kt.folder / "run/third/trace.h5").write_text("damaged")
    with serving(kt, "run") as server:
        page.open(server, "view=launches")
        await_timeline(page)
        page.click("#launch-2", "of_first")
        page.see("#process").send_keys(DOWN)
        page.see("#launch-4", "of_second")
        page.see("#inspector", "Pick a launch")
        page.until(lambda: sum(view_of(page)) > 5 * made_up.PERIOD)
        page.see("#process").send_keys(DOWN)
        page.see("#errors", "third/trace.h5")
        assert not page.all("#launch-4")[0].is_displayed()


def test_a_buffer_is_read_as_another_type_and_mistakes_are_explained(kt, page):
    with serving(kt, EXAMPLE) as server:
        page.open(server)
        page.see("#changed", "7 of 1,000 elements changed")
        page.see("#values .changed")
        page.point_at(".maps canvas", 2, 2).click().perform()
        page.see("#values .marked:not(.changed)", "0.0")
        page.click("#buffer button", "Next change")
        assert page.see("#values .marked.changed").text.split() == ["0.0", "16.0"]
        page.choose("#type", "u16")
        page.see("#changed", "of 2,000 elements")
        page.see("[aria-label='From byte']").send_keys(END, "1", ENTER)
        page.see("#buffer .notice.bad", "must be a multiple of 2")


def test_errors_appear_in_words(kt, page):
    run = shutil.copytree(FINISHED, kt.folder / "run")
    (run / "vm-1040/captures/6-append.h5").write_text("damaged")
    with serving(kt, run) as server:
        page.open(server, "view=capture")
        page.see("#capture .notice.bad", "6-append.h5")
        page.click("nav button", "Launches")
        await_timeline(page)
        page.click("#launch-0")
        page.see("#inspector", "this page was given none")
        page.see("#search").send_keys(">5")
        page.see("#rows", "needs a time")
    page.click("#zoom-in")
    page.see("#errors", "ktrace ui does not answer")


def test_the_theme_switches_and_the_keys_are_listed(kt, page):
    def ground():
        return page.script("return getComputedStyle(document.body).backgroundColor")

    with serving(kt, FINISHED) as server:
        page.open(server)
        page.see("#gpu")
        first = ground()
        page.press("t")
        second = ground()
        page.driver.refresh()
        page.see("#gpu")
        assert first != second == ground()
        page.press("?")
        page.see("#keys", "zoom the timeline")
        page.press(ESCAPE, "2")
        page.see("#launch-0")
