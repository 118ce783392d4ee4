"""Jobs of several ranks under the real launchers of Open MPI and MPICH."""

import pytest

pytestmark = pytest.mark.standin_only
LAUNCHERS = {
    "openmpi": ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "3"],
    "mpich": ["mpiexec.hydra", "-n", "3"],
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("place", ["outside", "inside", "injected"])
def test_all_ranks_share_one_run_and_a_later_job_gets_another(kt, launcher, place):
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
