"""Jobs of several ranks under the real launchers of Open MPI, MPICH and Slurm."""

import json
import os
import shutil

import pytest
from slurm import cluster

pytestmark = pytest.mark.standin_only
LAUNCHERS = {
    "openmpi": ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "3"],
    "mpich": ["mpiexec.hydra", "-n", "3"],
    "slurm": ["srun", "--ntasks=3"],
}


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if not shutil.which("srun") and not os.environ.get("WITH_SLURM"):
        pytest.skip("Slurm is not installed; WITH_SLURM=1 ./bootstrap test installs it")
    with cluster(tmp_path_factory.mktemp("slurm")) as variables:
        yield variables


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("place", ["outside", "inside", "injected"])
def test_all_ranks_share_one_run_and_a_later_job_gets_another(kt, launcher, place, request):
    if launcher == "slurm":
        kt.env |= request.getfixturevalue("slurm")
    mpiexec, app = LAUNCHERS[launcher], [kt.scenario, "steps"]
    run = [kt.program, "run", "-k", "scale", "--rank", "0,2", "--"]
    variables = [f"{key}={value}" for key, value in kt.injected(kernel="scale", rank="0,2").items()]
    command = {
        "outside": [*run, *mpiexec, *app],
        "inside": [*mpiexec, *run, *app],
        "injected": [*mpiexec, "env", *variables, *app],
    }[place]
    for number in (1, 2):
        kt.execute(*command)
        processes = kt.folder.glob(f"ktrace-{number}/*/")
        assert sorted(path.name.rpartition("-")[2] for path in processes) == [
            "rank0",
            "rank1",
            "rank2",
        ]
        assert len(kt.json("ls", f"ktrace-{number}")) == 45
        assert len(kt.captures(f"ktrace-{number}")) == 2
    assert not (kt.folder / "ktrace-3").exists()


def test_the_tasks_of_a_slurm_array_test_each_case_once(kt, slurm):
    kt.record("steps", "--all")
    shard = f"{kt.program} test run --json --shard $SLURM_ARRAY_TASK_ID/3"
    kt.execute(
        "sbatch",
        "--wait",
        "--array=1-3",
        "--output=%a.json",
        "--error=%a.log",
        "--wrap",
        shard,
        env=slurm,
    )
    shards = [json.loads((kt.folder / f"{task}.json").read_text()) for task in (1, 2, 3)]
    assert all(shard["cases"] for shard in shards)
    assert [(case["id"], case["status"]) for shard in shards for case in shard["cases"]] == [
        (case["id"], case["status"]) for case in kt.json("test", "run")["cases"]
    ]
