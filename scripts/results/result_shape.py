"""Checks that a result is as mapbench writes it, so that any later failure is the scripts' own."""

from typing import Any

NUMBER = (int, float)
ANY_KEY = "*"
PART = {"name": str, "bytes": NUMBER, "relocations": NUMBER, "dirty_pages": NUMBER}
PROFILE = {
    "profiler?": str, "sampled?": bool, "pprof?": str, "program?": str, "dump?": str,
    "proto?": str, "folded?": str, "top?": str, "folder?": str, "unnamed?": {ANY_KEY: str},
    "scope?": str, "moment?": {"end", "growth"}, "seconds?": NUMBER,
    "functions?": {ANY_KEY: NUMBER}, "callers?": {ANY_KEY: NUMBER}, "stacks?": {ANY_KEY: NUMBER},
    "copied_by?": {ANY_KEY: NUMBER}, "copied_from?": {ANY_KEY: NUMBER},
    "data_symbols?": {ANY_KEY: NUMBER},
    "sites?": [{"function": str, "called_from": str, "called_at?": str, "bytes": NUMBER}]}
HOLDER: dict[str, Any] = {"bytes": int, "function?": str, "mapping?": str, "file?": str,
                          "line?": int, "blocks?": int, "returnable_bytes?": int,
                          "sampled?": bool}
HOLDER["callers?"] = [HOLDER]
HOLDER_KINDS = {"blocks", "overhead", "free", "objects", "pages", "copies", "kernel"}
HOLDERS = [HOLDER | {"kind": HOLDER_KINDS}]
SAVING = {
    "kind": str, "bytes": NUMBER, "fields?": [{"name?": str, "offset": int, "bytes": int}],
    **dict.fromkeys(("function?", "mapping?", "file?", "type?"), str),
    **dict.fromkeys(("blocks?", "least_block_bytes?", "most_block_bytes?", "repeats?",
                     "indirect_repeats?", "followed?", "written?", "constant_bytes?",
                     "tail_bytes?", "fitting_bytes?", "returnable_bytes?", "copied_bytes?",
                     "processes?"), int)}

# A list stands for a list of its one item. A key that ends in ? may be absent.
SHAPE = {
    "name": str,
    "metrics": dict,
    "runs?": {ANY_KEY: [NUMBER]},
    "trace?": {"xxh64": str},
    "sweep?": {"axis": str, "forks": NUMBER, "maps": NUMBER},
    "missing?": {ANY_KEY: str},
    "settings?": {ANY_KEY: str},
    "counters?": {ANY_KEY: NUMBER},
    "timelines?": {ANY_KEY: {"unit": str, "step": NUMBER, "bytes": [NUMBER]}},
    "segments?": [PART],
    "sections?": [PART],
    "symbols?": [{**PART, "section": str, "percent_of_section": NUMBER}],
    "mappings?": [{"name": str, "permissions": str, "bytes": NUMBER, "dirty_pages": NUMBER}],
    "programs?": [{"name": str, "processes": NUMBER, "peak_rss_bytes": NUMBER,
                   "peak_heap_bytes?": NUMBER, "cpu_seconds": NUMBER}],
    "uncounted?": [{"program": str, "reason": str}],
    "roles?": [{"name": str, "kind": str, "processes": NUMBER, "private_bytes": NUMBER,
                "inherited_bytes": NUMBER, "one_more_bytes?": NUMBER}],
    "leak?": {"yes", "no", "unknown"},
    "leak_hidden_in?": {"free_memory", "java_heap"},
    "at_least?": {ANY_KEY: str},
    "at_most?": {ANY_KEY: str},
    "disturbed?": str,
    "profiles?": [PROFILE],
    "snapshots?": [PROFILE],
    "savings?": [SAVING],
    "savings_summary?": {"footprint_bytes": NUMBER, "heap_bytes?": NUMBER, "opaque_bytes": NUMBER,
                         "unnamed?": {ANY_KEY: str}},
    "holders?": HOLDERS,
    "holders_at_end?": HOLDERS,
    "holders_growth?": HOLDERS,
    "holder_profiles?": [PROFILE],
    "wrappers?": [str],
    "died?": str,
    "unadapted?": {ANY_KEY: str},
    "largest_process?": {"command": str, "bytes": NUMBER},
}
ENVIRONMENT = {"versions?": dict, "cpus?": int, "page_bytes?": int, "command?": str}


def misfit(value: Any, shape: Any, place: str) -> str | None:
    """The first place at which `value` does not have the shape."""
    if isinstance(shape, list) and isinstance(value, list):
        parts = [(item, shape[0], f"{place}[{i}]") for i, item in enumerate(value)]
    elif isinstance(shape, dict) and isinstance(value, dict):
        keys = {key: shape[ANY_KEY] for key in value} if ANY_KEY in shape else {
            key.rstrip("?"): inner for key, inner in shape.items()
            if not key.endswith("?") or key[:-1] in value}
        parts = [(value.get(key), inner, f"{place}.{key}") for key, inner in keys.items()]
    elif isinstance(shape, set):
        return None if isinstance(value, str) and value in shape else place
    else:
        return None if isinstance(shape, (type, tuple)) and isinstance(value, shape) else place
    return next(filter(None, (misfit(*part) for part in parts)), None)
