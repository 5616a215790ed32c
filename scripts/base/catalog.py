"""What mapbench tells the scripts of itself, so that no name is spelt out twice."""

import json
import re
import shlex
from typing import Any

metrics: dict[str, dict[str, Any]] = {}
strategies: dict[str, str] = {}  # with a line on each, in order
shapes: list[str] = []
_program = ["mapbench"]


def load(text: str, program: str = "mapbench") -> None:
    """Takes the output of `mapbench --catalog`, and the name that it was started by."""
    _program[0] = shlex.quote(program)
    known = json.loads(text)
    metrics.update(known["metrics"])
    strategies.update(known["strategies"])
    shapes.extend(known["shapes"])


def is_noisy(metric: str) -> bool:
    """Whether two runs of the same thing may differ in it."""
    return metric in metrics and bool(metrics[metric]["noisy"])


def runnable(command: str) -> str:
    """With mapbench named as it was started, since it need not be installed."""
    return re.sub(r"(^|&& )mapbench(?= )", lambda found: found[1] + _program[0], command)
