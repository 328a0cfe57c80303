"""A redis-server of the benchmark's own, on loopback."""
import ctypes
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .measure import ENVIRONMENT, Command, Failure

HOST = "127.0.0.1"
PR_SET_PTRACER = 0x59616D61


@dataclass
class Redis:
    pid: int
    port: int

    def connect(self) -> socket.socket:
        return socket.create_connection((HOST, self.port), timeout=10)

    def load(self, requests: int) -> Command:
        """The command that sets that many keys, most of them new."""
        return ["redis-benchmark", "-q", "-h", HOST, "-p", str(self.port), "-t", "set",
                "-n", str(requests), "-r", "100000000", "-P", "16", "-c", "8"]


def _let_any_process_attach() -> None:
    """Where Yama is on, only an ancestor could."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1))


@contextmanager
def running_redis(folder: Path) -> Iterator[Redis]:
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    log = folder / "redis.log"
    log.write_text("")
    command: Command = ["redis-server", "--bind", HOST, "--port", str(port), "--save", "",
                        "--dir", folder, "--logfile", log]
    # It is this program under another name. Debian's package of that name would start a service.
    with subprocess.Popen(command, executable="redis-check-rdb", env=ENVIRONMENT,
                          preexec_fn=_let_any_process_attach) as server:
        try:
            while "Ready to accept" not in log.read_text():
                if server.poll() is not None:
                    raise Failure(f"redis-server did not start\n{log.read_text()[-400:]}")
                time.sleep(0.01)
            yield Redis(server.pid, port)
        finally:
            server.kill()
