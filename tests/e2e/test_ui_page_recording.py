"""The page's recorded launches and histories, in a real browser."""

import h5py
import pytest
import test_scopes
from known_warnings import NO_GPU_TIMES
from recordings import recording_file
from served import record_endless_replay, serving, without_gpu
from test_ui_page import END, ENTER, await_timeline

pytestmark = pytest.mark.standin_only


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
