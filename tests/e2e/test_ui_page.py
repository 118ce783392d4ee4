"""The page, in a real browser."""

import shutil
import tarfile

import h5py
import made_up
import pytest
import python_app
import test_scopes
import timelines
from described import describe, tensor
from harness import TESTS
from known_warnings import AFTER_FAULT, NO_GPU_TIMES
from recordings import recording_file
from samples import EXAMPLE
from served import record_endless_replay, serving, without_gpu
from test_advice import program, summarise
from timelines import Timeline

pytestmark = pytest.mark.standin_only
FINISHED = TESTS / "fixtures/v1/finished"
# WebDriver's codes.
ENTER, END, DOWN, ESCAPE, SHIFT = "\ue007", "\ue010", "\ue015", "\ue00c", "\ue008"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    # Not at the top: a machine that runs only the GPU's tests collects these too, with no Selenium.
    from browser import Browser

    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.driver.get("about:blank")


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


def pick_value(page, number):
    """Clicks the value at this place in the table, and gives the cell's text."""
    row, column = divmod(number, 8)
    cell = f"#values tbody tr:nth-child({row + 1}) td:nth-of-type({column + 1}) button"
    page.click(cell)
    return page.text(cell).split()


def history_rows(page):
    page.see("#history-end")
    return [" ".join(row.text.split()) for row in page.all("#history tbody tr")]


class TestRecording:
    def test_clicks_lead_from_the_list_to_an_elements_history(self, kt, page):
        kt.record("three-streams 3", "--record")
        with serving(kt, "run") as server:
            page.open(server, "view=capture")
            page.click("#capture button", "Pick a launch")
            page.see("#matches", "12 launches")
            await_timeline(page)
            page.click("#launch-7 .chip")
            page.click("#open-capture", "Open this launch")
            page.see("#from-replay", "comes from a replay")
            page.see("#capture .command", "ktrace show run:8 --json")
            after = pick_value(page, 7)[-1]
            page.see("#history", f"arg1[7] is {after} (f32) after launch 8")
            page.see("#history .command", "ktrace history run:8 '1[7]' --as 1=f32 --json")
            rows = history_rows(page)
            assert [row.split()[0] for row in rows] == ["launch", "memset"] * 2
            assert rows[0].startswith(f"launch 8 divide arg1[7] 0.0 {after} ")
            assert rows[0].endswith("Inside step") and not page.all("#follow-nan")
            page.see("#history-end", "Nothing else changed it")
            page.click("#history .link", "launch 4")
            page.see("#capture .chip", "launch 4")
            page.click("#replay")
            page.see("#verdict", "same")
            page.driver.back()
            page.see("#capture .chip", "launch 8")
            assert page.errors() == []

    def test_an_element_is_counted_from_the_byte_and_type_of_the_view(self, kt, page):
        kt.record("pitched", "--record")
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=3")
            page.see("#values")
            page.see("[aria-label='From byte']").send_keys(END, "248", ENTER)
            page.see("#changed", "194 of 194")
            assert pick_value(page, 2) == ["2193.0", "4387.0"]
            rows = history_rows(page)
            assert len(rows) == 5 and rows[1].startswith("copy after launch 2")
            assert "copied from byte 320 of the buffer at" in rows[1] and "64.0 2193.0" in rows[1]
            page.choose("#type", "u16")
            page.see("#changed", "of 388")
            after = pick_value(page, 5)[-1]
            page.see("#history", f"arg0[129] is {after} (u16)")

    @pytest.mark.parametrize(
        "scenario, launch, element, end",
        [
            ("nan-chain 4", 11, 0, "The NaN entered at launch 3"),
            ("nan-origin 0", 2, 5, "The NaN came from the host"),
            ("nan-origin 1", 2, 5, "The NaN was there when the recording first touched"),
            ("nan-origin 2", 3, 5, "The trail ends at launch 2"),
        ],
    )
    def test_a_nan_is_followed_back(self, kt, page, scenario, launch, element, end):
        kt.record(scenario, "--record")
        with serving(kt, "run") as server:
            page.open(server, f"view=capture&capture={launch}")
            assert pick_value(page, element)[-1] == "NaN"
            page.click("#follow-nan")
            page.see("#history-end", end)
            page.see("#history .command", "--nan")
            assert "from the NaN in arg0" in history_rows(page)[0]
            assert page.errors() == []

    def test_a_tensor_is_named_whatever_its_strides(self, kt, page):
        test_scopes.record(kt, "results", "--record")
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=1")
            page.click("#tensors .item", "input")
            page.see("#buffer", "strides [1, 4]")
            pick_value(page, 10)
            page.see("#history", "input[1, 2] is 1.0 (f32)")
            page.click("#tensors .item", "result")
            page.see("#changed", "32 of 32")
            pick_value(page, 17)
            (row,) = history_rows(page)
            assert "result[1, 1] 0.0 0.5" in row and "adapter_calls.py:" in row
            assert page.errors() == []

    def test_a_part_of_a_complex_element_is_named_by_its_pointer(self, kt, page):
        test_scopes.record(kt, "results", "--record")
        with h5py.File(recording_file(kt), "r+") as file:
            rows = file["tensors"][:]
            for row in rows:
                if row["name"] == b"input":
                    row["dtype"], row["element_size"], row["shape"][1] = b"c64", 8, 4
            file["tensors"][:] = rows
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=1")
            page.click("#tensors .item", "input")
            page.see("#changed", "real and imaginary parts")
            pick_value(page, 13)
            page.see("#history h3", "input[1, 2], imaginary part")
            page.see("#history", "arg0[19] is 1.0 (f32)")

    def test_a_pointer_in_a_struct_names_its_elements(self, kt, page):
        kt.record("values", "--record")
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=1")
            page.choose("#type", "f64")
            page.see("#changed", "of 3 elements")
            after = pick_value(page, 1)[-1]
            page.see("#history .command", "'7+8[1]' --as 7+8=f64")
            page.see("#history", f"is {after} (f64)")

    def test_a_fault_is_the_replays(self, kt, page):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record("fault", "--record", status=1)
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=3")
            page.see("#capture .notice.bad", "In the replay, this launch faulted")

    def test_an_element_that_no_argument_leads_to_is_not_guessed(self, kt, page):
        kt.record("upload-pointer", "--record")
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=3")
            page.see("#values")
            page.click("[data-buffer='6']")
            page.see("#changed", "0 of 260")
            pick_value(page, 1)
            page.see("#history .notice", "none points into this buffer")
            assert not page.all("#history .command") and page.errors() == []

    def test_a_replay_that_is_not_the_application_is_told(self, kt, page):
        kt.record("partly-varying", "--record")
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=4")
            page.see("#capture .notice", "Incomplete (state): its memory is from the replay")
            pick_value(page, 1)
            page.see("#history .notice", "did not end exactly as the application did")

    def test_a_cut_is_cancelled_by_its_button_or_by_opening_another_launch(self, kt, page):
        record_endless_replay(kt)
        with serving(kt, "run") as server:
            page.open(server, "view=capture&capture=3")
            page.see("#capture .command", "ktrace show run:3")
            page.click("#capture button", "Cancel")
            page.see("#capture .notice", "It was cancelled.")
            page.click("#capture button", "Try again")
            page.see("#capture .waiting", "Cutting the launch out")
            cut = server.post("show", id=3)  # which gives the page's own task
            page.script("location.hash = 'view=capture&capture=2'")
            assert server.finish(cut)["state"] == "cancelled"

    def test_without_a_gpu_the_commands_errors_are_shown(self, kt, page):
        kt.record("steps", "--record")
        kt("show", "run:1")
        with serving(kt, "run", env=without_gpu()) as server:
            page.open(server, "view=capture&capture=1")
            pick_value(page, 1)
            page.see("#history .notice.bad", "driver")
            page.open(server, "view=capture&capture=2")
            page.see("#capture .notice.bad", "cannot cut launch 2 out of the recording")
            kt("show", "run:2")
            page.click("#capture button", "Try again")
            page.see("#from-replay")

    def test_a_packed_file_lists_its_launches_and_its_text_stays_text(self, kt, page):
        kt.record("three-streams 3", "--record")
        kt("pack", "run", "-o", "<b>it's.h5")
        with serving(kt, "<b>it's.h5") as server:
            page.open(server)
            page.see("#capture", "A recording of 12 launches")
            page.see("#capture input").send_keys("divide #6")
            page.until(lambda: len(page.all("#recorded-launches .item")) == 1)
            page.click("#recorded-launches .item")
            page.see("#capture .chip", "launch 6")
            pick_value(page, 3)
            page.see("#history-end")
            page.see("#history .command", "ktrace history '<b>it'\\''s.h5:6'")
            page.click("#all-launches")
            page.see("#recorded-launches")
            assert not page.all("b") and page.errors() == []
