"""Drives a headless Chromium through its debugging pipe: no port, and no network."""
import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--log-level=3",
    "--remote-debugging-pipe",
]
KEY_CODES = {"Enter": 13, "Escape": 27, "End": 35, "ArrowRight": 39, "ArrowDown": 40}


class Page:
    """The browser's one tab. Clicks and keys arrive as a user's do."""

    def __init__(self, commands: int, replies: int) -> None:
        self._commands = commands
        self._replies = replies
        self._unread = b""
        self._sent = 0
        self._session: dict[str, str] = {}
        self._events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            data = os.read(self._replies, 1 << 20)
            if not data:
                raise RuntimeError("Chromium has ended")
            self._unread += data
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def _seen(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self._events if event["method"] in methods]

    def call(self, method: str, **params: Any) -> Any:
        self._sent += 1
        command = {"id": self._sent, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._sent:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def open(self, path: Path, width: int = 1280, height: int = 900, theme: str = "light") -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self._events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def problems(self) -> list[Any]:
        """Since the page was opened: errors, messages, and requests for anything but itself."""
        complaints = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return self._seen(*complaints) + self._seen("Network.requestWillBeSent")[1:]

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result']}")
        return reply["result"].get("value")

    def each(self, selector: str, member: str = "textContent") -> Any:
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map((element) => element.{member})")

    def click(self, selector: str) -> None:
        self.each(selector, "scrollIntoView({ block: 'center' })")
        [box] = self.each(selector, "getBoundingClientRect().toJSON()")
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, *keys: str) -> None:
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)


def _pipe() -> list[int]:
    """Above 3 and 4, which is where Chromium wants them."""
    ends = os.pipe()
    moved = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in ends]
    for end in ends:
        os.close(end)
    return moved


@contextmanager
def chromium() -> Iterator[Page]:
    program = shutil.which("chromium")
    if not program:
        raise RuntimeError("chromium is not on PATH: run `make deps test`")
    # Chromium cannot make its sandbox as root.
    flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
    (their_commands, commands), (replies, their_replies) = _pipe(), _pipe()

    def place_pipes() -> None:
        os.dup2(their_commands, 3)
        os.dup2(their_replies, 4)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *flags, f"--user-data-dir={profile}"]
        with subprocess.Popen(command, preexec_fn=place_pipes, close_fds=False):
            os.close(their_commands)
            os.close(their_replies)
            try:
                yield Page(commands, replies)
            finally:
                # Chromium ends when its pipe does.
                os.close(commands)
                os.close(replies)
