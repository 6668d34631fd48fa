"""Starts the programs that the cases share, each once, and stops them at the end."""

import atexit
import contextlib
import functools
import http.client
import itertools
import json
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request

ACK = os.environ["ACK_BIN"] + "/ack"
GROUP = pathlib.Path(__file__).parent.parent
_folder = tempfile.TemporaryDirectory()
FOLDER = pathlib.Path(_folder.name)
os.environ["ACK_HOME"] = str(FOLDER / "home")
_numbers = itertools.count()


def start(*command, **options):
    process = subprocess.Popen([str(word) for word in command], **options)
    atexit.register(lambda: (process.terminate(), process.wait()))
    return process


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(process, port):
    def is_up():
        assert process.poll() is None, f"{process.args} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(is_up)
    return f"http://127.0.0.1:{port}"


@functools.cache
def seller(name):
    """The URL of one of the programs in sellers/."""
    port, source = free_port(), GROUP / "sellers" / name
    if name == "nginx.conf":
        (FOLDER / name).write_text(source.read_text().replace("PORT", str(port)))
        return listening(start("nginx", "-p", FOLDER, "-c", name, "-e", "stderr"), port)
    return listening(start(sys.executable if name.endswith(".py") else "node", source, port), port)


class Daemon:
    """A run of `ack` that goes on. `said` is what it printed once it listened."""

    def __init__(self, *words):
        self.log = FOLDER / f"{next(_numbers)}.log"
        with self.log.open("w") as log:
            self.process = start(ACK, "--json", *words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
        self.said = json.loads(self.process.stdout.readline())
        assert "error" not in self.said, self.said
        self.url = self.said.get("origin") or self.said["url"]

    def logged(self):
        lines = self.log.read_text().splitlines(keepends=True)
        return [json.loads(line)["fields"] for line in lines if line.endswith("\n")]


@functools.cache
def bank():
    return Daemon("serve", "--dev", "--port", 0).url


class Proxy(Daemon):
    def __init__(self, upstream, rest, scheme="http"):
        port = free_port()
        self.file = FOLDER / f"proxy-{port}.toml"
        self.top = (
            f"origin = '{scheme}://localhost:{port}'\nlisten = '127.0.0.1:{port}'\nagent = 'proxy-{port}'\n"
            f"allow_loopback = true\nupstream = '{upstream}'\ntrust = 'any'\nreceipt_issuer = '{bank()}'\n"
        )
        self.file.write_text(self.top + rest)
        super().__init__("proxy", "--config", self.file)


def ack(*words):
    """What a run that succeeds prints."""
    run = subprocess.run([ACK, "--json", *map(str, words)], capture_output=True, timeout=120)
    assert run.returncode == 0, run
    return json.loads(run.stdout)


class Buyer:
    """A new identity, with the flags by which it pays."""

    def __init__(self, budget="5.00 USD"):
        self.folder = FOLDER / f"buyer-{next(_numbers)}"
        self.did = ack("identity", "new", "--agent", self.folder)["did"]
        self.flags = ["--agent", str(self.folder), "--wallet", bank(), "--budget", budget]

    def call(self, *words):
        return ack("call", *words, *self.flags)

    def wallet(self, *words):
        wallet = Daemon("wallet", "--port", 0, *self.flags, *words)
        wallet.token = pathlib.Path(wallet.said["tokenFile"]).read_text().strip()
        return wallet


def fetch(url, headers={}):
    return urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=120)


def raw(origin, method, target, headers={}, body=None):
    """Sends the target just as it is written. Yields the status and the body."""
    with contextlib.closing(http.client.HTTPConnection(origin.removeprefix("http://"), timeout=120)) as connection:
        connection.request(method, target, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
