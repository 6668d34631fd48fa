"""Fails if modules of a crate import each other in a circle.

Usage: circles.py SRC_FOLDER...

Modules with one parent are compared, each together with all that is inside it, so a circle can be
between files or between folders. A re-exported name counts where it is defined. A module and its
own parts may use each other, and tests may use anything.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

TEXT = re.compile(r'''//[^\n]*|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])\'''', re.S)
TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+(?:;| \{.*?^\})", re.S | re.M)
MODULE = re.compile(r"^(?:pub(?:\([^)]*\))? )?mod (\w+);", re.M)
USE = re.compile(r"\buse ([^;]+);")
OUTER_USE = re.compile(r"^(?:pub(?:\([^)]*\))? )?use ([^;]+);", re.M)
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def imports(tree: str) -> Iterator[tuple[str, Name]]:
    """Flattens what follows `use` into the names that it binds, and their paths."""
    groups: list[Name] = [()]
    path: Name = ()
    alias = None
    for token in re.findall(r"as \w+|\w+|[*{},]", tree + ","):
        if token == "{":
            groups.append(groups[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                whole = groups[-1] + (() if path == ("self",) else path)
                yield alias or whole[-1], whole
            path, alias = (), None
            if token == "}":
                groups.pop()
        elif token.startswith("as "):
            alias = token[3:]
        else:
            path += (token,)


class Crate:
    def __init__(self, src: Path):
        self.files: dict[Name, Path] = {}
        self.bound: dict[Name, dict[str, Name]] = {}
        self.paths: dict[Name, list[Name]] = {}
        self.read((), src / ("lib.rs" if (src / "lib.rs").exists() else "main.rs"), src)

    def read(self, module: Name, file: Path, folder: Path) -> None:
        code = TEST_MODULE.sub("", TEXT.sub("", file.read_text(encoding="utf-8")))
        used = [pair for tree in USE.findall(code) for pair in imports(tree)]
        inline = [tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))]
        self.files[module] = file
        outer = [pair for tree in OUTER_USE.findall(code) for pair in imports(tree)]
        self.bound[module] = {name: path for name, path in outer if name != "*"}
        self.paths[module] = [path for _, path in used] + inline
        for child in MODULE.findall(code):
            flat = folder / f"{child}.rs"
            child_file = flat if flat.exists() else folder / child / "mod.rs"
            self.read((*module, child), child_file, folder / child)

    def home(self, module: Name, path: Name) -> Name | None:
        """The module that defines what `path` means in `module`, if it is in this crate."""
        for index, name in enumerate(path):
            if name in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[name]
            elif (*module, name) in self.files:
                module = (*module, name)
            elif self.bound[module].get(name, (name,))[0] != name:
                return self.home(module, self.bound[module][name] + path[index + 1 :])
            else:
                return module if index else None
        return module

    def circles(self) -> Iterator[list[str]]:
        uses: dict[Name, dict[Name, str]] = defaultdict(dict)
        for module, paths in self.paths.items():
            for path in paths:
                home = self.home(module, path) or ()
                depth = next((n + 1 for n, (a, b) in enumerate(zip(module, home)) if a != b), None)
                if depth:
                    why = f"{self.files[module]} uses {'::'.join(path)}"
                    uses[module[:depth]].setdefault(home[:depth], why)
        while True:
            try:
                return TopologicalSorter(uses).prepare()
            except CycleError as error:
                circle = error.args[1][::-1]
                yield [uses[user][used] for user, used in zip(circle, circle[1:])]
                del uses[circle[-2]][circle[-1]]


if __name__ == "__main__":
    found = [circle for src in sys.argv[1:] for circle in Crate(Path(src)).circles()]
    for circle in found:
        print("an import circle:", *circle, sep="\n  ")
    sys.exit(bool(found))
