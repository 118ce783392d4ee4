"""How many work queues the driver is asked for. Each makes a context slower to start."""

import re

import pytest

pytestmark = pytest.mark.standin_only


@pytest.mark.parametrize(("given", "traced", "replayed"), [(None, 8, 1), (32, 32, 32)])
def test_only_a_replay_takes_fewer_and_the_users_number_stands(kt, given, traced, replayed):
    def queues(result):
        return [int(number) for number in re.findall(r"work queues: (\d+)", result.stderr)]

    kt.env.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)
    env = {"STANDIN_TELLS_QUEUES": 1} | ({"CUDA_DEVICE_MAX_CONNECTIONS": given} if given else {})
    assert queues(kt.record("chain 5", "--launch", 2, env=env)) == [traced]
    assert queues(kt("replay", "run", env=env)) == [replayed]
