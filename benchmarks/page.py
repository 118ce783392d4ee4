#!/usr/bin/env python3
"""Opens `ktrace ui` on a large run in headless Chromium, and moves about. Needs no GPU.

Exits with 1 when the page takes 2 s to open, or when one frame in twenty takes over 50 ms.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from processes import peak_mib
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from synthetic import write_run

OPEN_LIMIT = 2.0  # seconds
FRAME_LIMIT = 50.0  # milliseconds

AWAIT = """
const [condition, done] = [arguments[0], arguments[1]];
const poll = () => (document.querySelector(condition) ? done() : setTimeout(poll, 5));
poll();
"""
# Makes a movement in each of 240 frames. Gives the times of the frames and of the answers.
MOVE = """
const [kind, done] = [arguments[0], arguments[1]];
const [tracks, scroller] = ["tracks", "scroller"].map((id) => document.getElementById(id));
const wheel = (more) => tracks.dispatchEvent(new WheelEvent("wheel", { clientX: 800, ...more }));
const step = {
  zoom: (i) => wheel({ deltaY: i < 120 ? -40 : 40 }),
  pan: (i) => wheel(i < 20 ? { deltaY: -150 } : { deltaX: 60 }),
  scroll: (i) => (scroller.scrollTop = (scroller.scrollHeight * i) / 240),
}[kind];
const times = [];
performance.clearResourceTimings();
const frame = (now) => {
  times.push(now);
  if (times.length <= 240) return step(times.length - 1), requestAnimationFrame(frame);
  const answers = performance.getEntriesByType("resource").map((entry) => entry.duration);
  done([times.slice(1).map((time, i) => time - times[i]), answers]);
};
requestAnimationFrame(frame);
"""
SEARCH = """
const [query, done] = [arguments[0], arguments[1]];
const [search, matches] = ["search", "matches"].map((id) => document.getElementById(id));
const start = performance.now();
let first;
matches.textContent = "";
search.value = query;
search.dispatchEvent(new Event("input"));
const poll = () => {
  const seconds = (performance.now() - start) / 1000;
  if (matches.textContent && document.querySelector("#rows [role=option]")) first ??= seconds;
  if (first && !matches.textContent.includes("so far")) done([first, seconds]);
  else setTimeout(poll, 5);
};
poll();
"""


def start_browser() -> Any:
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "window-size=1440,1000"):
        options.add_argument(f"--{flag}")
    service = Service(shutil.which("chromedriver") or "chromedriver")
    browser = webdriver.Chrome(service=service, options=options)
    browser.set_script_timeout(300)
    time.sleep(3)  # it goes on starting up, and a user's browser is open already
    return browser


def spread(times: list[float]) -> tuple[float, float]:
    """The median and the 95th percentile."""
    return statistics.median(times), sorted(times)[len(times) * 95 // 100]


def measure(browser: Any, server: subprocess.Popen[str], start: float) -> bool:
    def seconds_until(selector: str) -> float:
        browser.execute_async_script(AWAIT, selector)
        return time.monotonic() - start

    assert server.stdout
    browser.get(server.stdout.readline().strip() + "#view=launches")
    seconds_until("#rows [role=option]")
    opened = seconds_until("#tracks[data-end]")
    print(f"from the command to the list and the first of the timeline: {opened:.2f} s")
    print(f"to the whole timeline: {seconds_until('#tracks[aria-busy=false]'):.2f} s")

    smooth = True
    for kind in ("zoom", "pan", "scroll"):
        frames, answers = map(spread, browser.execute_async_script(MOVE, kind))
        print(
            f"{kind}: a frame takes {frames[0]:.0f} ms (95th percentile {frames[1]:.0f}), "
            f"and the server's detail follows in {answers[0]:.0f} ms ({answers[1]:.0f})"
        )
        smooth &= frames[1] <= FRAME_LIMIT

    first, last = browser.execute_async_script(SEARCH, "gemm >20us")
    print(f"search: the first matches in {first:.2f} s, and all in {last:.2f} s")
    print(f"the server's peak memory: {peak_mib(server.pid):.0f} MiB")
    return opened < OPEN_LIMIT and smooth


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--launches", type=int, default=10_000_000)
    parser.add_argument("--run", type=Path, help="one that synthetic.py has written already")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.run:
            write_run(Path(scratch), arguments.launches)
        command = [arguments.build / "bin/ktrace", "ui", arguments.run or scratch]
        with start_browser() as browser:
            start = time.monotonic()
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    return 0 if measure(browser, server, start) else 1
                finally:
                    server.terminate()


if __name__ == "__main__":
    sys.exit(main())
