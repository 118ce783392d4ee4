#!/usr/bin/env python3
"""Checks the #include lines of a checkout against the table in its .ci/layers.

usage: check_layers.py [CHECKOUT]

It reports includes that the table forbids, include cycles between modules, source folders that have
no row, and folders with too many C files. A module is the files that differ only in their suffix,
such as a .c/.h pair. Files that git does not track yet count too, unless it ignores them.
"""

import posixpath
import re
import subprocess
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

TABLE = ".ci/layers"
SUFFIXES = {".c", ".h", ".cu", ".cuh", ".cpp"}
MAX_C_FILES = 20
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')

# For each row of the table, the rows that it may include, itself among them.
Layers = dict[str, set[str]]


class Include(NamedTuple):
    source: PurePosixPath
    line: int
    header: PurePosixPath

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: includes {self.header}"


def read_layers(root: Path) -> Layers:
    layers: Layers = {}
    for number, line in enumerate((root / TABLE).read_text().splitlines(), 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        row, colon, lower = text.partition(":")
        if not colon or row in layers:
            sys.exit(f"{TABLE}:{number}: expected one 'FOLDER: LOWER...' for each folder")
        allowed = {row}
        for name in lower.split():
            if name not in layers:
                sys.exit(f"{TABLE}:{number}: {name} is not a row above this one")
            allowed |= layers[name]
        layers[row] = allowed
    return layers


def row_of(folder: PurePosixPath, layers: Layers) -> str | None:
    candidates = [str(folder), *(f"{top}/**" for top in (folder, *folder.parents))]
    return next((row for row in candidates if row in layers), None)


def list_sources(root: Path) -> set[PurePosixPath]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=root, text=True).split("\0")
    paths = map(PurePosixPath, names)
    return {path for path in paths if path.suffix in SUFFIXES and (root / path).is_file()}


def read_includes(root: Path, sources: set[PurePosixPath]) -> Iterator[Include]:
    """Searches as the compiler does. A header that is not in the checkout is left out."""
    for source in sorted(sources):
        for number, line in enumerate((root / source).read_text(errors="replace").split("\n"), 1):
            if not (match := INCLUDE.match(line)):
                continue
            folders = [str(source.parent), ".", "include"] if match[1] == '"' else [".", "include"]
            paths = (PurePosixPath(posixpath.normpath(f"{f}/{match[2]}")) for f in folders)
            if header := next((path for path in paths if path in sources), None):
                yield Include(source, number, header)


def check_folders(sources: set[PurePosixPath], layers: Layers) -> Iterator[str]:
    c_files = Counter(source.parent for source in sources if source.suffix == ".c")
    for folder in sorted({source.parent for source in sources}):
        if not row_of(folder, layers):
            yield f"{folder}: this folder has no row in {TABLE}"
        if c_files[folder] > MAX_C_FILES:
            yield f"{folder}: {c_files[folder]} C files, where {MAX_C_FILES} is the most; split it"


def check_direction(includes: list[Include], layers: Layers) -> Iterator[str]:
    for include in includes:
        upper, lower = row_of(include.source.parent, layers), row_of(include.header.parent, layers)
        if upper and lower and lower not in layers[upper]:
            yield f"{include}, but {upper} may not include {lower}"


def module_of(path: PurePosixPath) -> PurePosixPath:
    return path.with_suffix("")


def shortest_cycle(start: PurePosixPath, uses: dict[PurePosixPath, list[Include]]) -> list[Include]:
    """The fewest includes that lead from a module back to it, or none. A breadth-first search."""
    paths = deque([include] for include in uses[start])
    visited = set()
    while paths:
        path = paths.popleft()
        module = module_of(path[-1].header)
        if module == start:
            return path
        if module not in visited:
            visited.add(module)
            paths.extend([*path, include] for include in uses[module])
    return []


def check_cycles(includes: list[Include]) -> Iterator[str]:
    """Reports short cycles first, until every module that is on a cycle has been named."""
    uses: dict[PurePosixPath, list[Include]] = defaultdict(list)
    for include in includes:
        if module_of(include.source) != module_of(include.header):
            uses[module_of(include.source)].append(include)
    named: set[PurePosixPath] = set()
    for cycle in sorted((shortest_cycle(module, uses) for module in list(uses)), key=len):
        modules = [module_of(include.source) for include in cycle]
        if not named.issuperset(modules):
            named.update(modules)
            title = "include cycle: " + " -> ".join(map(str, [*modules, modules[0]]))
            yield "\n    ".join([title, *map(str, cycle)])


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    layers = read_layers(root)
    sources = list_sources(root)
    includes = list(read_includes(root, sources))
    problems = [
        *check_folders(sources, layers),
        *check_direction(includes, layers),
        *check_cycles(includes),
    ]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
