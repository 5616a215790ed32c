"""Tells run --bisect whether a commit has grown, by the findings that diff --threshold uses."""

from pathlib import Path

from base.settings import Settings
from results import findings, results as results_file
from results.findings import FOOTPRINT, HEAP, Kind

HAS_NOT_GROWN, HAS_GROWN, CANNOT_TELL = 0, 4, 5  # exit statuses, clear of those of failures


def judge(settings: Settings) -> int:
    """The results are a command's at the first commit and at another."""
    before, after = results_file.results_in(results_file.load_document(settings.text("results")),
                                            Path())
    found = findings.of_pairs([(before, after)])
    is_known = any(finding.kind != Kind.UNKNOWN and finding.metric in (FOOTPRINT, HEAP)
                   for finding in found)
    threshold = float(settings.text("threshold")) / 100
    has_grown = any(finding.is_over(threshold) for finding in found)
    return HAS_GROWN if has_grown else HAS_NOT_GROWN if is_known else CANNOT_TELL
