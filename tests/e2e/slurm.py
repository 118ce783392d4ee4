"""A Slurm of one node, with a key, ports and folders of its own. It needs no root."""

import getpass
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from harness import wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


@contextmanager
def cluster(folder):
    """Gives the variables with which srun and sbatch find it."""
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    variables = {"SLURM_CONF": str(folder / "slurm.conf")}
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(host=host, user=user, folder=folder, ports=free_ports())
    )
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(os.urandom(128))
    env = os.environ | variables
    with ExitStack() as daemons:

        def start(name, *arguments):
            log = daemons.enter_context((folder / f"{name}.log").open("w"))
            command = [f"/usr/sbin/{name}", *arguments]
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
            daemons.enter_context(process)
            daemons.callback(process.terminate)

        files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "-F", "--force", *(f"--{k}={folder / v}" for k, v in files.items()))
        wait_until((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        state = ["sinfo", "--noheader", "--format=%t"]
        wait_until(lambda: subprocess.run(state, env=env, capture_output=True).stdout == b"idle\n")
        yield variables
