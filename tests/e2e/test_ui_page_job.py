"""Several ranks on one timeline, and a live run, in a real browser."""

import pytest
from served import serving
from synthetic import START
from test_ui_page import ENTER, await_timeline, view_of
from timelines import Timeline

pytestmark = pytest.mark.standin_only
GUTTER, LANE = 132, 28  # as in timeline_paint.js


def write_job(run, count):
    """Rank N starts N ms late, and runs its one kernel from N + 10 ms to N + 11 ms."""
    for rank in range(count):
        trace, begin = Timeline(), 1000 * (rank + 10)
        trace.launch(f"of_rank{rank}", (begin - 10, begin), (begin, begin + 1000))
        trace.write(run / f"host-rank{rank}", started=START + 1_000_000 * rank)


def add_ranks(page, text):
    page.see("#beside").clear()
    page.see("#beside").send_keys(text, ENTER)


def point_at_time(page, milliseconds, lane):
    start, length = view_of(page)
    width = page.see("#tracks").size["width"] - GUTTER
    x = GUTTER + round(width * (milliseconds * 1e6 - start) / length)
    return page.point_at("#tracks", x, lane * LANE + LANE // 2)


def test_ranks_share_one_clock_and_a_click_leads_to_another_rank(kt, page):
    write_job(kt.folder / "run", 12)
    with serving(kt, "run") as server:
        page.open(server, "view=launches")
        add_ranks(page, " 2 - 3, 11")
        page.until(lambda: 22e6 < sum(view_of(page)) < 23e6)
        await_timeline(page)
        point_at_time(page, 12.5, 1).perform()
        page.see("#tip", "of_rank2")
        point_at_time(page, 21.5, 3).click().perform()
        page.see("#inspector", "of_rank11")
        page.see("#launch-0", "of_rank11")
        assert page.see("#beside").get_attribute("value") == "0,2,3"
        await_timeline(page)
        point_at_time(page, 13.5 - 11, 3).perform()
        page.see("#tip", "of_rank3")
        assert page.errors() == []


def test_a_mistake_in_the_list_of_ranks_is_named(kt, page):
    write_job(kt.folder / "run", 12)
    with serving(kt, "run") as server:
        page.open(server, "view=launches")
        for text, cause in ("40", "no rank 40"), ("all", "is no number"), ("0-8", "at most 7"):
            add_ranks(page, text)
            page.see("#timeline-status", cause)
        assert page.errors() == []


def serve(application, count):
    application.stdin.write("\n" * count)
    application.stdin.flush()
    assert [application.stdout.readline() for _ in range(count)] == ["served\n"] * count


def test_a_live_run_is_followed_to_its_end(kt, page):
    job = kt.injected(out="run") | {
        "TORCHELASTIC_RUN_ID": "job",
        "WORLD_SIZE": 2,
        "LOCAL_WORLD_SIZE": 1,
    }
    with kt.start(kt.scenario, "server", 1000, env=job | {"RANK": 1}) as application:
        serve(application, 3)
        with serving(kt, "run") as server:
            page.open(server, "view=launches")
            page.see("#matches", "3 launches")
            page.see("#timeline-status", "still running")
            end = sum(view_of(page))
            serve(application, 4)
            page.see("#launch-6", "scale")
            page.until(lambda: sum(view_of(page)) > end)

            kt.execute(kt.scenario, "steps", env=job | {"RANK": 0})
            page.see("#process", "rank0")
            serve(application, 1)
            application.communicate()
            page.see("#inspector", "exited")
            page.see("#matches", "8 launches")
            page.until(lambda: not page.all("#follow")[0].is_displayed())
            assert page.errors() == []
