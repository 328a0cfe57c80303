"""Attaching to a redis-server that is under load, and was started without heaptrace."""
import json
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..bench import Bench
from ..measure import Failure, run
from ..redis import Redis, running_redis
from ..table import Row, Table

REQUESTS = 500_000


def _start_record(bench: Bench, redis: Redis, trace: Path, *options: str) -> subprocess.Popen[str]:
    command = [str(bench.heaptrace), "record", f"--attach={redis.pid}", f"-o{trace}", *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


@contextmanager
def _attached(bench: Bench, redis: Redis, trace: Path) -> Iterator[None]:
    with _start_record(bench, redis, trace) as recorder:
        line = recorder.stderr.readline() if recorder.stderr else ""
        if "is being recorded" not in line:
            raise Failure(line)
        try:
            yield
        finally:
            recorder.send_signal(signal.SIGINT)


def _first_attach(bench: Bench, redis: Redis, trace: Path) -> Row:
    """Attaches and detaches under load, while one more client asks again and again."""
    longest = 0.0
    with redis.connect() as client, \
            subprocess.Popen(redis.load(100 * REQUESTS), stdout=subprocess.DEVNULL) as load:
        try:
            start = time.perf_counter()
            with _start_record(bench, redis, trace, "--duration=1ms") as recorder:
                while recorder.poll() is None:
                    asked = time.perf_counter()
                    client.sendall(b"PING\r\n")
                    bench.check(client.recv(64) == b"+PONG\r\n", "redis did not answer")
                    longest = max(longest, time.perf_counter() - asked)
            bench.check(recorder.returncode == 0, "attaching to redis failed")
            return {"attach ms": 1e3 * (time.perf_counter() - start), "pause ms": 1e3 * longest}
        finally:
            load.kill()


def _round(bench: Bench) -> Row:
    trace = bench.scratch / "redis.attached.trace"
    with running_redis(bench.scratch) as redis:
        bare = run(redis.load(REQUESTS)).seconds
    with running_redis(bench.scratch) as redis, _attached(bench, redis, trace):
        attached = run(redis.load(REQUESTS)).seconds
    report = json.loads(run([bench.heaptrace, "report", "--json", "--top=3", trace], [3]).output)
    growth = sum(site["growth_bytes"] for site in report["profile"]["growing"] if site["function"])
    bench.check(growth > 16 * REQUESTS, "attaching to redis did not name the sites that grew")
    with running_redis(bench.scratch) as redis:
        row = _first_attach(bench, redis, trace)
        detached = run(redis.load(REQUESTS)).seconds
    return row | {"bare s": bare, "attached": attached / bare, "afterwards": detached / bare}


def measure(bench: Bench) -> None:
    if not bench.chosen("release"):
        return
    rounds = [_round(bench) for _ in range(bench.rounds)]
    table = Table("Attaching: its time, a client's longest wait, and load time over the bare one")
    table.add("redis", {key: statistics.median(row[key] for row in rounds) for key in rounds[0]})
    table.finish()
