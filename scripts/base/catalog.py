"""What mapbench tells the scripts of itself, so that no name is spelt out twice."""

import json
from typing import Any

metrics: dict[str, dict[str, Any]] = {}
strategies: dict[str, str] = {}  # with a line on each, in order
shapes: list[str] = []


def load(text: str) -> None:
    """Takes the output of `mapbench --catalog`."""
    known = json.loads(text)
    metrics.update(known["metrics"])
    strategies.update(known["strategies"])
    shapes.extend(known["shapes"])


def is_noisy(metric: str) -> bool:
    """Whether two runs of the same thing may differ in it."""
    return metric in metrics and bool(metrics[metric]["noisy"])
