#!/usr/bin/env python3
"""Prints the product's line coverage by folder, and fails if a folder is below its minimum.

usage: coverage.py BUILD [FOLDER]

BUILD is a tree that was configured with -DKTRACE_COVERAGE=ON and has run the tests, as
`COVERAGE=ON ./bootstrap test` leaves build-sanitize. With FOLDER, it lists that folder's lines that
never ran. A process that a signal kills writes no counts, so the figures err on the low side.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOT_PRODUCT = {"tests", "benchmarks", "docs"}
MINIMUM_PERCENT = {Path("tracer/graphs"): 80}

# For each source file, whether each of its lines of code ran.
Coverage = dict[Path, dict[int, bool]]


def read_coverage(build: Path) -> Coverage:
    """A line counts once, however many objects it is compiled into."""
    notes = sorted(build.rglob("*.gcno"))
    if not notes:
        sys.exit(f"{build} was not built with -DKTRACE_COVERAGE=ON")
    # An object that never ran has no counts; gcov says so on stderr, and reports zeros.
    gcov = subprocess.run(["gcov", "--json-format", "--stdout", *notes], capture_output=True)
    if gcov.returncode:
        sys.exit(gcov.stderr.decode())
    coverage: Coverage = defaultdict(dict)
    for report in map(json.loads, gcov.stdout.splitlines()):
        for file in report["files"]:
            path = Path(report["current_working_directory"], file["file"]).resolve()
            if not path.is_relative_to(ROOT) or path.is_relative_to(build) or not path.exists():
                continue
            lines = coverage[path.relative_to(ROOT)]
            for line in file["lines"]:
                number = line["line_number"]
                lines[number] = lines.get(number, False) or line["count"] > 0
    return {path: lines for path, lines in coverage.items() if path.parts[0] not in NOT_PRODUCT}


def percent(lines: list[bool]) -> float:
    return 100 * sum(lines) / len(lines) if lines else 0


def print_row(name: str, lines: list[bool]) -> None:
    print(f"{name:24} {len(lines):6} {sum(lines):6} {percent(lines):7.1f}%")


def print_missed_lines(coverage: Coverage, folder: Path) -> None:
    for path, lines in sorted(coverage.items()):
        if path.parent == folder:
            print(f"{path}:", *sorted(number for number, ran in lines.items() if not ran))


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    coverage = read_coverage(Path(sys.argv[1]).resolve())
    if len(sys.argv) == 3:
        print_missed_lines(coverage, Path(sys.argv[2]))
        return 0

    folders: dict[Path, list[bool]] = defaultdict(list)
    for path, lines in coverage.items():
        folders[path.parent] += lines.values()
    print(f"{'line coverage':24} {'lines':>6} {'ran':>6}")
    for folder in sorted(folders):
        print_row(str(folder), folders[folder])
    print_row("total", [ran for lines in folders.values() for ran in lines])

    short = [
        folder for folder, least in MINIMUM_PERCENT.items() if percent(folders[folder]) < least
    ]
    for folder in short:
        print(f"the tests must run at least {MINIMUM_PERCENT[folder]}% of the lines of {folder}")
        print("these never ran:")
        print_missed_lines(coverage, folder)
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
