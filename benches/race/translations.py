"""Run the table of translations in docs/everyday.md, as it is written there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

MANUAL = Path(__file__).parents[2] / "docs/everyday.md"
PEERS = ("POT", "OTT-JAX")


def gaps() -> Iterator[tuple[str, str, float]]:
    """Our expression of each row, a peer, and the relative gap to the expression for that peer."""
    section = MANUAL.read_text(encoding="utf-8").split("## From POT and OTT-JAX")[1]
    names: dict[str, Any] = {}
    exec(section.split("```text\n")[1].split("```")[0], names)
    for row in re.findall(r"^\| (`.*)\|$", section, re.MULTILINE):
        ours, *theirs = (cell.strip(" `") for cell in row.split("|"))
        expected = eval(ours, names)
        for peer, expression in zip(PEERS, theirs, strict=True):
            if expression:
                gap = np.abs(eval(expression, names) - expected).max() / np.abs(expected).max()
                yield ours, peer, float(gap)
