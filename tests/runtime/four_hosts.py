"""Trains on one host, on four, and while hosts go and come. `test_hosts.py` runs this in namespaces of its own.

Usage: four_hosts.py JSON, in a folder with the inputs. It leaves there each run's predictions, and `counts.json`.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

DEPLOY = Path(__file__).parents[2] / "deploy"
HEAD, STORE, SCRATCH = "10.0.0.254", "s3://bucket/store.zarr", Path("scratch").absolute()
SCHEDULER = f"tls://{HEAD}:8786"


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


def serve_s3():
    """Return a counter of the bytes that the server has sent."""
    import s3fs
    from moto import server
    from werkzeug import serving

    moto, sent = server.DomainDispatcherApplication(server.create_backend_app), Counter()

    def counting(environ, respond):
        body = b"".join(moto(environ, respond))
        sent[environ["REMOTE_ADDR"]] += len(body)
        return [body]

    s3 = serving.make_server(HEAD, 9000, counting, threaded=True)
    s3.RequestHandlerClass.log = lambda *_: None
    threading.Thread(target=s3.serve_forever, daemon=True).start()
    s3fs.S3FileSystem().mkdir("bucket")
    return sent


def start_host(number):
    """Start a worker with a name, an address and a disk of its own. The disk has the same path on every host."""
    name, address = f"host{number}", f"10.0.0.{number}"
    Path(name).mkdir()
    shell(f"""
        ip netns add {name}
        ip link add {name} type veth peer eth0 netns {name}
        ip link set {name} master switch up
        ip -n {name} address add {address}/24 dev eth0
        ip -n {name} link set eth0 up
        ip -n {name} link set lo up""")
    inside = f"""
        hostname {name}
        mount --bind {name} "$0"
        exec "$1" {SCHEDULER} 1 2GB --no-nanny --name {name} --host {address} --local-directory "$0" 2>{name}.log"""
    command = ["ip", "netns", "exec", name, "unshare", "--uts", "--mount", "bash", "-ec", inside]
    return subprocess.Popen([*command, SCRATCH, DEPLOY / "hosts/worker"])


def scenarios(build, train, phase):
    from distributed import Client

    import dakm.progress
    from dakm.cli import main
    from dakm.runtime.admission import open_jobs

    counts, hosts = {}, {1: start_host(1)}
    subprocess.Popen([DEPLOY / "hosts/scheduler", HEAD], stderr=Path("scheduler.log").open("w"))  # noqa: SIM115
    sent = serve_s3()
    assert main(["build", STORE, *build, "--n-jobs", "1"]) == 0
    client = Client(SCHEDULER, set_as_default=False)

    def tasks_done():
        return dict(client.run(lambda dask_worker: (dask_worker.name, dask_worker.state.executed_count)).values())

    def run(name, workers, midway=lambda call: None):
        files, calls = {}, Counter()

        def watch(label, done, total):
            calls[label] += 1
            if label == phase:
                midway(calls[label])
                for number in hosts:
                    own = {path.name.partition("-")[2] for path in Path(f"host{number}").glob("dakm-*/[!.]*")}
                    files[number] = sorted({*files.get(number, ()), *(one for one in own if "." not in one)})

        dakm.progress.progress_bars = contextmanager(lambda: (yield watch))
        where = ["--scheduler", SCHEDULER, "--wait-for-workers", str(workers)] if workers else ["--n-jobs", "2"]
        sent.clear()
        assert main(["train", STORE, "-o", f"{name}.dakm", *train, *where]) == 0
        counts[name] = {"read": sum(sent.values()), "files": files, "tasks": tasks_done()}
        assert main(["predict", f"{name}.dakm", STORE, "--all", "-o", f"{name}.csv", "--n-jobs", "1"]) == 0

    def signal_all(number):
        for host in hosts.values():
            host.send_signal(number)

    def kill(call):
        if call == 1:
            hosts.pop(2).kill()

    def join(call):
        """The others stand still until the job has admitted the new host, so that there is work left for it."""

        def thaw():
            newcomer = [worker for worker in client.nthreads() if "10.0.0.5:" in worker]
            while not any(client.run(open_jobs, workers=newcomer).values()):
                time.sleep(0.02)
            signal_all(signal.SIGCONT)

        if call == 1:
            signal_all(signal.SIGSTOP)
            hosts[5] = start_host(5)
            client.wait_for_workers(4, timeout=60)
            threading.Thread(target=thaw, daemon=True).start()

    run("threads", 0)
    run("one", 1)
    hosts |= {number: start_host(number) for number in (2, 3, 4)}
    run("four", 4)
    run("killed", 4, kill)
    run("joined", 3, join)
    counts["left"] = [str(path) for number in hosts for path in Path(f"host{number}").glob("dakm-*")]
    Path("counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    assert os.getpid() == 1, "This changes the network and the mounts, so it must have namespaces of its own."
    SCRATCH.mkdir()
    shell(f"""
        mount -t tmpfs run /run
        ip link set lo up
        ip link add switch type bridge
        ip address add {HEAD}/24 dev switch
        ip link set switch up
        "{DEPLOY}/make-certificates" tls""")
    os.environ |= {
        "DASK_CONFIG": str(Path("tls/dask.yaml").absolute()),
        "AWS_ENDPOINT_URL": f"http://{HEAD}:9000",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    scenarios(**json.loads(sys.argv[1]))
    sys.stdout.flush()
    os._exit(0)  # The end of a namespace's first process ends all the others.
