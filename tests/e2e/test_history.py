"""`ktrace history`: what wrote an element, and where a NaN came from."""

import random

import pytest
from known_warnings import NO_GPU_TIMES
from recordings import pointed_bytes

standin_only = pytest.mark.standin_only


def writes(history):
    return [
        (
            write["launch"]["id"] if write["launch"] else write["kind"],
            write["before"],
            write["after"],
        )
        for write in history["writes"]
    ]


def trail(history):
    return [write[0] for write in writes(history)]


def test_it_lists_writes_newest_first_and_follows_copies(kt):
    kt.record("pitched", "--record")
    history = kt.json("history", "run:3", "0[64]")
    assert (history["value"], history["end"], history["matches_application"]) == (
        4387,
        "start",
        True,
    )
    assert writes(history) == [
        (3, 2193, 4387),
        ("copy", 64, 2193),
        (2, 1096, 2193),
        ("upload", 161, 1096),
        (1, 80, 161),
    ]
    assert history["writes"][2]["element"] == "arg0[80]"
    assert writes(kt.json("history", "run:3", " arg0 [ 54 ] ")) == [(3, 3, 7), ("memset", 54, 3)]
    assert writes(kt.json("history", "run:3", "0[40]")) == [(3, 40, 81)]
    shaped = kt.json("history", "run:3", "0[1, 0]", "--as", "0=f32[4,64]")
    assert writes(shaped) == writes(history) and shaped["element"] == "arg0[1, 0]"
    text = kt("history", "run:3", "0[64]").stdout
    assert text.startswith("arg0[64] is 4387.0 (f32) after launch 3 (scale)")
    assert "the upload of 512 B after launch 1" in text and "64.0 -> 2193.0, copied from" in text


def test_it_agrees_with_captures_of_every_launch(kt):
    kt.record("steps", "--record")
    kt.record("steps", "--all", out="direct")
    sides = {launch: pointed_bytes(kt, f"direct:{launch}") for launch in range(1, 16)}
    dice = random.Random(17)
    # Launch 3n + 1 writes its argument 0, and the next two their argument 1.
    for launch in dice.sample(range(1, 16), 6):
        index, argument = dice.randrange(1000), int(launch % 3 != 1)
        dtype = "i4" if launch % 3 == 0 else "f4"
        wanted = [
            (earlier, *(side.view(dtype)[index].item() for side in sides[earlier][argument]))
            for earlier in range(launch, 0, -3)
        ]
        history = kt.json("history", f"run:{launch}", f"{argument}[{index}]")
        assert writes(history) == [write for write in wanted if write[1] != write[2]]


def test_it_does_not_reach_into_an_earlier_allocation_at_the_same_address(kt):
    kt.record("reuse 4", "--record")
    assert trail(kt.json("history", "run:11", "0[3]")) == [11, 10, "upload"]


def test_it_says_when_the_replay_is_not_the_application(kt):
    kt.record("partly-varying", "--record")
    assert not kt.json("history", "run:4", "0[1]")["matches_application"]
    assert "did not end exactly as the application did" in kt("history", "run:4", "0[1]").stdout


def test_it_works_before_a_fault(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    kt.record("fault", "--record", status=1)
    assert writes(kt.json("history", "run:2", "0[0]")) == [(2, 41, 42), (1, 40, 41)]


class TestNan:
    def test_it_is_followed_over_200_launches_and_past_a_stale_one(self, kt):
        kt.record("nan-chain 210", "--record")
        history = kt.json("history", "run:423", "1[0]", "--nan")
        launches = list(range(423, 2, -2))
        assert trail(history) == [*launches[:105], "copy", *launches[105:]]
        assert history["end"] == "launch" and history["writes"][-1]["source"] is None
        assert all(write["source_is_proven"] for write in history["writes"][:-1])
        assert "the NaN entered at launch 3" in kt("history", "run:9", "1[0]", "--nan").stdout

    @pytest.mark.parametrize(
        "origin, launch, wanted, end, status",
        [
            (0, 2, [2, "upload"], "host", 0),
            (1, 2, [2], "start", 0),
            (2, 3, [3, 2], "untyped", 3),
        ],
    )
    def test_where_it_entered(self, kt, origin, launch, wanted, end, status):
        kt.record(f"nan-origin {origin}", "--record")
        history = kt.json("history", f"run:{launch}", "1[5]", "--nan", status=status)
        assert (trail(history), history["end"]) == (wanted, end)

    def test_a_number_has_no_trail(self, kt):
        kt.record("nan-origin 0", "--record")
        history = kt.json("history", "run:2", "1[4]", "--nan")
        assert (history["end"], history["writes"]) == ("not-nan", [])

    def test_a_nan_that_the_launch_does_not_use_is_not_followed(self, kt):
        kt.record("nan-among-others", "--record")
        history = kt.json("history", "run:3", "1[41]", "--nan")
        assert (trail(history), history["writes"][0]["source"]) == ([3, 2], "arg0[40]")

    def test_a_nan_written_over_an_equal_one_is_seen(self, kt):
        kt.record("nan-over-nan", "--record")
        assert trail(kt.json("history", "run:4", "1[0]", "--nan")) == [4, 3, 2]

    @pytest.mark.parametrize(
        "how, wanted, status", [(0, [3, 2, 1], 0), (1, [3, 2, 1], 0), (2, [3, 2], 3)]
    )
    def test_a_launch_whose_signature_misleads(self, kt, how, wanted, status):
        kt.record(f"nan-in-disguise {how}", "--record")
        assert trail(kt.json("history", "run:3", "1[3]", "--nan", status=status)) == wanted

    def test_it_is_followed_from_before_a_fault(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record("nan-then-fault", "--record", status=1)
        history = kt.json("history", "run:2", "0[3]", "--as", "0=f32", "--nan")
        assert (history["before_fault"], trail(history), history["end"]) == (True, [1], "launch")

    def test_a_launch_that_reads_through_a_pointer_is_not_blamed(self, kt):
        kt.record("hidden-writer 1", "--record")
        history = kt.json("history", "run:2", "1[0]", "--nan", status=3)
        assert (trail(history), history["end"]) == ([2], "untyped")


@standin_only
@pytest.mark.parametrize(
    "arguments, message",
    [
        (["run", "0[1]"], "needs a launch, as in 'run:ID'"),
        (["run:1"], "takes a launch and one element"),
        (["run:99", "0[1]"], "names no launch that was recorded"),
        (["direct:1", "0[1]"], "is in no recording"),
        (["run:1", "0"], "write it as ARG[INDEX]"),
        (["run:1", "0[-1]"], "a whole number from 0"),
        (["run:1", "0[1000]"], "lies outside arg0, which has the shape [1000]"),
        (["run:1", "0[1, 2]"], "so give one index"),
        (["run:1", "1[0]"], "no pointer to captured memory is there"),
        (["run:3", "1[5]", "--nan"], "--nan needs a float"),
    ],
)
def test_bad_input(kt, arguments, message):
    kt.record("steps", "--record")
    kt.record("steps", "--launch", "1", out="direct")
    assert message in kt.refusal("history", *arguments)
