"""Usage: tutorial.py PAGE FOLDER

Types the tutorial's commands as it writes them, with FOLDER as the home folder and `ack` from PATH.
Each must print the lines that the page shows under it, and fail only if they show an error.
"""

import os
import pathlib
import re
import subprocess
import sys
import time

BLOCK = re.compile(r"^```(console|toml)\n(.*?)^```|^(Stop the wallet, the proxy and the payment service)", re.M | re.S)
SERVER = re.compile(r"ack (serve|wallet|proxy(?! --check))|python3 -m http\.server")
# What the page cuts, with the start of an id before it, which differs from run to run.
CUT = re.compile(r"(?:(?<=z6Mk)\w*|[0-9a-f]{8}-)?…")
PATIENCE = 20


def shows(printed, lines):
    """Whether `printed` has these lines, in this order."""
    # Only on a terminal does `ack call` end a body with a line break of its own.
    left = (" ".join(line.split()) for line in printed.replace("}error: ", "}\nerror: ").splitlines())
    patterns = (".*".join(map(re.escape, CUT.split(" ".join(line.split())))) for line in lines if line.strip("… "))
    return all(any(re.fullmatch(pattern, line) for line in left) for pattern in patterns)


def fail(command, lines, printed):
    sys.exit("\n".join([f"tutorial: $ {command}", "The page shows:", *lines, "It printed:", printed]))


class Reader:
    def __init__(self, home):
        self.home = home
        self.folder = home / "folder"
        self.folder.mkdir(parents=True)
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONUNBUFFERED": "1"}
        self.servers = {}
        self.printed = ""
        self.typed = 0

    def type(self, command, lines):
        self.typed += 1
        if SERVER.match(command):
            self.start(command, lines)
            return
        if "PAYOUT_ID" in command:
            command = command.replace("PAYOUT_ID", self.printed.split()[0])
        variable = re.match(r"([A-Z]+)=", command)
        script = f'{command} && printf %s "${variable[1]}" >~/value' if variable else command
        with self.shell(script, subprocess.PIPE) as shell:
            self.printed = shell.communicate()[0]
        is_error = any(line.startswith("error: ") for line in lines)
        if (shell.returncode != 0) != is_error or not shows(self.printed, lines):
            fail(command, lines, f"{self.printed}and exited with {shell.returncode}")
        if variable:
            self.variables[variable[1]] = (self.home / "value").read_text()

    def shell(self, script, output):
        return subprocess.Popen(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def start(self, command, lines):
        log = self.home / f"{self.typed}.log"
        with log.open("w") as output:
            server = self.servers[command] = self.shell(f"exec {command}", output)
        deadline = time.monotonic() + PATIENCE
        while not shows(printed := log.read_text("utf-8", "replace"), lines):
            if server.poll() is not None or time.monotonic() > deadline:
                fail(command, lines, printed)
            time.sleep(0.05)

    def stop(self, start=""):
        for command in reversed([command for command in self.servers if command.startswith(start)]):
            server = self.servers.pop(command)
            server.terminate()
            server.wait()


def main(page, home):
    text = page.read_text("utf-8")
    reader = Reader(home)
    try:
        for kind, block, stop in BLOCK.findall(text):
            if stop:
                reader.stop("ack ")
            elif kind == "toml":
                (reader.folder / "proxy.toml").write_text(block)
            else:
                for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
                    command, *lines = step.splitlines()
                    reader.type(command, lines)
    finally:
        reader.stop()
    if not 0 < reader.typed == text.count("\n$ "):
        sys.exit(f"tutorial: {reader.typed} commands were typed, which is not all of them")
    print(f"played the tutorial's {reader.typed} commands")


if __name__ == "__main__":
    main(*(pathlib.Path(argument).resolve() for argument in sys.argv[1:]))
