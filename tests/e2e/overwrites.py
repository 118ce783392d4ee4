"""Describes launches for the scenario `overwrites`, in tests/apps/digest_scenarios.c."""

import struct
from dataclasses import dataclass

UNUSED_WORDS = 130
NOWHERE = 2**64 - 1
ELSEWHERE = NOWHERE - 1  # an unused word that points into another allocation


def floats(values):
    values = list(values)
    return struct.pack(f"{len(values)}f", *values)


def words(values):
    values = list(values)
    return struct.pack(f"{len(values)}Q", *values)


def address(offset):
    """The word that the scenario replaces with the address of this offset in the arena."""
    return 0xADD5 << 48 | offset


@dataclass
class Launch:
    """Writes `values` at `skip` bytes from each output, in an arena full of `background`."""

    values: bytes
    written: bytes = b"\1"  # repeats; a zero leaves that byte alone
    background: int = 0
    stale: bytes = b""  # lies at `stale_offset`, or else at the first output
    stale_offset: int | None = None
    outputs: tuple = (1024,)
    unused: tuple = ()
    skip: int = 0
    arena: int = 1 << 16

    def encode(self):
        count = len(self.values)
        stale_offset = self.outputs[0] if self.stale_offset is None else self.stale_offset
        header = [self.arena, self.background, stale_offset, len(self.stale), self.skip, count]
        header += [*self.outputs, NOWHERE][:2]
        header += [*self.unused, *[NOWHERE] * UNUSED_WORDS][:UNUSED_WORDS]
        written = (self.written * (count // len(self.written) + 1))[:count]
        return words(x % 2**64 for x in header) + self.stale + self.values + written


def record(kt, launches, out, prefix=()):
    plan = kt.folder / f"{out}.plan"
    plan.write_bytes(b"".join(launch.encode() for launch in launches))
    with plan.open() as stdin:
        kt.record([*prefix, kt.scenario, "overwrites"], "--digest", "--force", out=out, stdin=stdin)


def compare(kt, pairs, *flags):
    """Records the first launches of the pairs and the second ones, and gives `diff`'s report."""
    for out, launches in zip("ab", zip(*pairs)):
        record(kt, launches, out)
    return kt.json("diff", "a", "b", *flags, status=None)
