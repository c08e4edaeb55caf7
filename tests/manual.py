"""Reads the examples out of the README and the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def readme_commands():
    """The arguments of each `gafcast` command, by its name."""
    lines = (shlex.split(line) for block in blocks(README, "sh") for line in block.splitlines())
    return {words[1]: words[1:] for words in lines if words[0] == "gafcast"}
