"""`diff` judges what launches wrote, whatever stale bytes, unused words or addresses lie near."""

import random
import struct
from dataclasses import replace

import h5py
import pytest
from harness import TESTS
from overwrites import ELSEWHERE, Launch, address, compare, floats, record, words

RAMP = floats(range(3000))
NOISE = random.Random(1).randbytes(1 << 16)
OTHER_NOISE = random.Random(2).randbytes(1 << 16)
RELU = floats([0, 0, 0, *(max(0, i % 7 - 3) / 3 for i in range(3000)), 0, 0])
POINTERS = words(address(512 * i + 8) for i in range(100))
EVERY_OTHER_WORD = b"\1\1\1\1\0\0\0\0"
# Each pair of these integers has the form of an address, and some fall among the process's.
INDEXES = struct.pack("65536i", *(i // 2 for i in range(65536)))


def noisy(values, noise, **fields):
    return Launch(values, stale=noise, stale_offset=0, **fields)


def altered(values, offset):
    return values[:offset] + bytes([values[offset] ^ 0x10]) + values[offset + 1 :]


AGREEING = {
    "an unused word in one run": (Launch(RAMP), Launch(RAMP, unused=(256,))),
    "an unused word that names another allocation": (
        Launch(RAMP, unused=(ELSEWHERE,)),
        Launch(RAMP),
    ),
    "an unused word inside the output": (Launch(RAMP), Launch(RAMP, unused=(5000,))),
    "unused words that differ": (
        Launch(RAMP, unused=(2048, 1024, 40000)),
        Launch(RAMP, unused=(7001, 0, 1028), background=7),
    ),
    "more words than one pass takes": (
        Launch(RAMP, unused=tuple(range(1100, 14100, 100))),
        Launch(RAMP, background=1),
    ),
    "other stale bytes": (noisy(RAMP, NOISE), noisy(RAMP, OTHER_NOISE)),
    "zeros over zeros at both ends": (Launch(RELU), Launch(RELU, background=0xAA)),
    "only zeros, over zeros": (
        Launch(bytes(20000), stale=NOISE[:9], stale_offset=30000),
        Launch(bytes(20000), background=0xFF),
    ),
    "the values were there already": (Launch(RAMP, stale=RAMP), Launch(RAMP, background=0)),
    "some values were there already": (
        Launch(RAMP, stale=NOISE[:400] + RAMP[400:800], background=3),
        Launch(RAMP, background=5),
    ),
    "the first value, and part of the last, were there already": (
        Launch(floats(range(1, 10)), stale=floats([1] * 99)),
        Launch(floats(range(1, 10)), stale=floats([8] * 99)),
    ),
    "an odd number of bytes": (
        Launch(NOISE[:1001], background=0x11, outputs=(1025,)),
        Launch(NOISE[:1001], background=0x22, outputs=(2049,)),
    ),
    "every other word": (
        noisy(RAMP, NOISE, written=EVERY_OTHER_WORD),
        noisy(RAMP, OTHER_NOISE, written=EVERY_OTHER_WORD),
    ),
    "every other byte": (
        Launch(b"\5" * 999, written=b"\1\0", background=1),
        Launch(b"\5" * 999, written=b"\1\0", background=2),
    ),
    "outputs that swap places": (
        Launch(RAMP, outputs=(1024, 20000)),
        Launch(RAMP, outputs=(40004, 512), arena=1 << 17),
    ),
    "writes below the pointer": (
        Launch(RAMP, outputs=(20000,), skip=-len(RAMP)),
        Launch(RAMP, outputs=(20000,), skip=-len(RAMP), background=9),
    ),
    "stored addresses": (Launch(POINTERS), Launch(POINTERS, background=1, outputs=(4096,))),
    "stale addresses": (Launch(RAMP[:400], stale=POINTERS),) * 2,
    "integers that resemble addresses": (Launch(INDEXES, arena=1 << 19),) * 2,
    "an allocation that ends within a word": (
        Launch(NOISE[:13], outputs=(0,), arena=13),
        Launch(NOISE[:13], outputs=(0,), arena=15, background=1),
    ),
}

DIFFERING = {
    "one bit": ("output", Launch(RAMP), Launch(altered(RAMP, 7001))),
    "one bit, with an unused word": (
        "output",
        Launch(RAMP, unused=(3000,)),
        Launch(altered(RAMP, 7001)),
    ),
    "one bit, over other stale bytes": (
        "input",
        Launch(RAMP),
        Launch(altered(RAMP, 7001), background=0xAA),
    ),
    "one float, over other stale bytes": (
        "input",
        Launch(floats([1.1]), background=1),
        Launch(floats([1.2]), background=2),
    ),
    "every other word, among other stale bytes": (
        "input",
        Launch(RAMP[:400], written=EVERY_OTHER_WORD, background=0xFE),
        Launch(altered(RAMP[:400], 42), written=EVERY_OTHER_WORD, background=0xFF),
    ),
    "rows in another order": (
        "output",
        Launch(NOISE[:8192]),
        Launch(NOISE[4096:8192] + NOISE[:4096]),
    ),
    "only signs": ("output", Launch(floats([1, -1] * 2048)), Launch(floats([-1, 1] * 2048))),
    "a missing write": (
        "output",
        noisy(RAMP, NOISE),
        noisy(RAMP, NOISE, written=b"\1" * 4000 + b"\0" * 4 + b"\1" * 8000),
    ),
    "no write at all": ("output", Launch(RAMP), Launch(RAMP, written=b"\0")),
    "an integer that resembles an address": (
        "output",
        Launch(struct.pack("2i", 0x1000, 0x3000)),
        Launch(struct.pack("2i", 0x2000, 0x3000)),
    ),
    "a number between addresses": (
        "output",
        Launch(POINTERS + words([1])),
        Launch(POINTERS + words([2])),
    ),
}


def verdict_of(report):
    return report["difference"], report["compared"], report["undecided"]


def test_launches_that_write_the_same_values_agree(kt):
    report = compare(kt, AGREEING.values())
    doubted = report["launch"] or report["first_undecided"]
    assert not doubted, list(AGREEING)[doubted["id"] - 1]
    assert verdict_of(report) == (None, len(AGREEING), 0)


def test_real_differences_are_named_and_all_goes_on_past_them(kt):
    same = (Launch(RAMP),) * 2
    report = compare(kt, [same, *(pair for _, *pair in DIFFERING.values()), same], "--all")
    kinds = [kind for kind, *_ in DIFFERING.values()]
    outputs = [i for i, kind in enumerate(kinds, 2) if kind == "output"]
    assert (*verdict_of(report), report["launch"]["id"]) == ("output", 1, 0, 2)
    assert [launch["id"] for launch in report["later"]] == outputs[1:]
    assert (report["later_inputs"], report["later_unchecked"]) == (kinds.count("input"), 0)
    text = kt("diff", "a", "b", "--all", status=1).stdout
    assert f"{len(outputs) - 1} later launches also wrote something else from the same" in text
    assert kt.json("diff", "a", "b", status=1)["later"] == []
    assert "later" not in kt("diff", "a", "b", status=1).stdout


@pytest.mark.standin_only
def test_a_launch_that_cannot_be_judged_is_named_and_not_blamed(kt):
    # The first run may have written the ramp over itself, or may have written nothing.
    unclear = (Launch(RAMP, stale=RAMP, background=1), Launch(RAMP, background=2))
    report = compare(kt, [(Launch(RAMP),) * 2, unclear])
    assert (*verdict_of(report), report["unchecked"]) == (None, 1, 1, 1)
    assert report["first_undecided"]["id"] == 2
    assert "cannot tell whether 1 other launch wrote the same" in kt("diff", "a", "b").stdout
    compare(kt, [unclear])
    kt("diff", "a", "b", status=3)
    compare(kt, [unclear, DIFFERING["one bit"][1:]])
    assert "the difference may have begun there" in kt("diff", "a", "b", status=1).stdout


def test_a_pointer_to_floats_shows_that_whole_words_were_written(kt):
    for how, out in enumerate("abc"):
        kt.record(f"floats-over-floats {how}", "--digest", out=out)
    assert verdict_of(kt.json("diff", "a", "b")) == (None, 1, 0)
    assert verdict_of(kt.json("diff", "b", "c", status=1)) == ("input", 0, 0)


def random_surroundings(launch, chance):
    """The same writes, with other stale bytes, other unused words and perhaps another place."""
    size, values = len(launch.values), launch.values
    cut = chance.randrange(size + 1)
    stale = chance.choice([b"", values, values[:cut], chance.randbytes(size + 64), POINTERS])
    output = chance.choice([1024, 1024, 4096 - 8, 8192])
    places = [output, output + chance.randrange(size), chance.randrange(1 << 15)]
    return replace(
        launch,
        background=chance.choice([0, 0, 0xFF, 0x3F]),
        stale=stale,
        outputs=(output,),
        unused=tuple(chance.choice(places) for _ in range(chance.randrange(4))),
        arena=1 << 15,
    )


def random_launch(chance):
    size = chance.choice([1, 4, 6, 64, 1001, 4096, 10000])
    values = chance.choice([RAMP, RELU, NOISE, bytes(size), b"\xff" * size, INDEXES])[:size]
    holes = [b"\1\0", b"\1\1\0\0", EVERY_OTHER_WORD, b"\1" * 254 + b"\0\0", b"\1" * 60 + b"\0" * 4]
    return Launch(values, written=chance.choice([b"\1", b"\1", chance.choice(holes)]))


def test_no_random_surroundings_make_the_same_writes_differ(kt):
    chance = random.Random(3)
    launches = [random_launch(chance) for _ in range(600)]
    pairs = [[random_surroundings(launch, chance) for _ in "ab"] for launch in launches]
    report = compare(kt, pairs)
    assert report["difference"] is None, pairs[report["launch"]["id"] - 1]
    assert report["compared"] > 360


def test_any_flipped_bit_is_found_when_the_stale_bytes_are_alike(kt):
    chance, pairs = random.Random(4), []
    for _ in range(300):
        launch = random_surroundings(random_launch(chance), chance)
        written = (launch.written * len(launch.values))[: len(launch.values)]
        offset = chance.choice([i for i, flag in enumerate(written) if flag])
        other = replace(launch, values=altered(launch.values, offset), unused=launch.unused[:1])
        if launch.stale != POINTERS:
            pairs.append((launch, other))
    report = compare(kt, pairs, "--all")
    named = [report["launch"], *report["later"]]
    assert [launch["id"] for launch in named] == list(range(1, len(pairs) + 1))


def test_writes_beyond_the_shadow_of_a_large_arena_are_still_judged(kt):
    size = (1200 if kt.on_gpu else 18) << 20
    far = Launch(RAMP, arena=size, skip=size - 50000, background=1)
    stale_beside = replace(far, stale=b"\2", stale_offset=size - 50000 + 1020)
    pairs = [(far, far), (far, stale_beside), (far, replace(far, values=altered(RAMP, 5)))]
    report = compare(kt, pairs)
    assert (*verdict_of(report), report["launch"]["id"]) == ("output", 1, 1, 3)


def test_stored_addresses_agree_with_an_unlimited_stack(kt):
    """Linux then places mappings in another part of the address space."""
    unlimited = ["sh", "-c", 'ulimit -s "$(ulimit -H -s)" && exec "$@"', "sh"]
    launches = [Launch(POINTERS), Launch(RAMP[:40], stale=POINTERS)]
    for out, prefix in (("a", ()), ("b", unlimited), ("c", unlimited)):
        record(kt, launches, out, prefix)
    for other in "ac":
        assert verdict_of(kt.json("diff", "b", other)) == (None, 2, 0)


@pytest.mark.standin_only
def test_fingerprints_of_the_old_kind_do_not_compare_with_new_ones(kt):
    old = TESTS / "fixtures/v2/digested"
    record(kt, [Launch(RAMP)], "new")
    for runs, which in (((old, "new"), "first"), (("new", old), "second")):
        report = kt.json("diff", *runs, status=3)
        assert verdict_of(report) == (None, 0, 0)
        assert f"the {which} run has fingerprints of the old kind" in report["reason"]
        assert report["reason"] in kt("diff", *runs, status=3).stdout


def test_the_sums_are_still_those_of_a_stored_run(kt):
    """The stored run begins with two such launches, and then goes on."""
    record(kt, [Launch(RAMP, background=1)] * 2, "new")
    report = kt.json("diff", TESTS / "fixtures/v2/regions/a", "new", status=1)
    assert verdict_of(report) == ("sequence", 2, 0)


@pytest.mark.standin_only
def test_regions_that_are_missing_are_damage_and_not_agreement(kt):
    record(kt, [Launch(RAMP)], "a")
    with h5py.File(next(kt.folder.glob("a/*/fingerprints.h5")), "r+") as file:
        file["regions"].resize((0,))
    assert "damaged: 'regions'" in kt.refusal("diff", "a", "a")
