"""Run one dakm command on workers that SLURM starts, and give them back when it ends.

python deploy/slurm/run.py --jobs 4 --cores 8 --memory 32GB -- train STORE -o MODEL
"""

import argparse
import sys

import dask
from dask_jobqueue import SLURMCluster
from distributed import Security

from dakm.cli import main as dakm


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, required=True, help="SLURM jobs")
    parser.add_argument("--adapt", action="store_true", help="hold only as many jobs as the work needs, up to --jobs")
    parser.add_argument("--cores", type=int, required=True, help="workers per job, one core each")
    parser.add_argument("--memory", required=True, help="per job, such as 32GB")
    parser.add_argument("--walltime", default="01:00:00", help="default: %(default)s")
    parser.add_argument("--queue", help="partition")
    parser.add_argument("--account")
    parser.add_argument("--interface", help="network interface of this node and the workers, such as ib0")
    parser.add_argument("command", nargs="+", help="the arguments of dakm, after --")
    options = vars(parser.parse_args())
    jobs, adapt, command = (options.pop(name) for name in ("jobs", "adapt", "command"))
    security = Security(require_encryption=True)
    if not security.tls_ca_file:
        parser.error("set DASK_CONFIG to the dask.yaml that make-certificates wrote")
    with SLURMCluster(
        **options,
        processes=options["cores"],
        job_name="dakm",
        security=security,
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    ) as cluster:
        command += ["--scheduler", cluster.scheduler_address]
        if adapt:
            cluster.adapt(maximum_jobs=jobs)
            # A job that ends is replaced, and the new one has to get through the queue.
            dask.config.update_defaults({"dakm": {"worker-timeout": "1 day"}})
        else:
            cluster.scale(jobs=jobs)
            command += ["--wait-for-workers", str(jobs * options["cores"])]
        return dakm(command)


if __name__ == "__main__":
    sys.exit(main())
