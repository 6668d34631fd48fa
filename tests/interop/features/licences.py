"""Reads lines of `crate|licence`, and fails unless each can be had under the licences here."""

import re
import sys

ALLOWED = {
    "0BSD", "Apache-2.0", "Apache-2.0 WITH LLVM-exception", "BSD-2-Clause", "BSD-3-Clause",
    "BSL-1.0", "CC0-1.0", "CDLA-Permissive-2.0", "ISC", "MIT", "MIT-0", "Unicode-3.0", "Unlicense",
    "Zlib",
}


def is_allowed(expression):
    """Works out an SPDX expression, innermost brackets first. AND binds tighter than OR."""

    def flat(text):
        choices = re.split(r" OR |/", text)
        return any(all(name.strip() in ALLOWED for name in c.split(" AND ")) for c in choices)

    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if flat(inner[1]) else "none")
    return flat(expression)


assert is_allowed("(GPL-3.0 OR MIT) AND ISC") and not is_allowed("(MIT OR ISC) AND GPL-3.0")
crates = dict(line.removesuffix(" (*)").split("|") for line in sys.stdin.read().splitlines() if line)
refused = [f"{crate} is under {terms!r}" for crate, terms in crates.items() if not is_allowed(terms)]
if refused or not crates:
    sys.exit("\n".join(refused))
print(f"the licences of {len(crates)} crates are allowed")
