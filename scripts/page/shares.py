"""Where the footprint is: a bar for each result, all on one scale. It needs no script."""

from collections import Counter

from base.names import shortened
from base.units import show_bytes
from page.charts import COLOURS
from page.markup import escaped
from results import holders
from results.chains import SMALLER_ONES
from results.results import Result
from views.run_breakdowns import FOOTPRINT_PARTS

HOLDER_COLOURS = [COLOURS[place] for place in (2, 4, 7, 1, 5, 3)]  # the usual parts' come last
NAMED = len(HOLDER_COLOURS)
SMALLEST_NAMED = 0.01  # of the longest bar
REST, REST_COLOUR = "all the rest", "#bbbbbb"


def _by_part(result: Result) -> Counter[str]:
    return Counter({words: round(result.metric(f"footprint_{part}_bytes") or 0)
                    for part, words in FOOTPRINT_PARTS.items()})


def _by_holder(result: Result) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for holder in holders.rows(result, "peak"):
        name = "allocator overhead" if holder.kind == "overhead" else holder.description
        sizes[REST if name == SMALLER_ONES else name] += holder.size
    return sizes


def _bar(label: str, sizes: Counter[str], colours: dict[str, str], longest: int) -> str:
    shown = {name: sizes[name] for name in colours}
    shown[REST] = sizes.total() - sum(size for name, size in shown.items() if name != REST)
    pieces = "".join(
        f'<span style="width:{100 * size / longest:.4f}%;background:{colours[name]}"></span>'
        for name, size in shown.items() if size > 0)
    key = "".join(f'<li><i style="background:{colours[name]}"></i>{escaped(shortened(name))} '
                  f"<b>{show_bytes(size)}</b></li>" for name, size in shown.items() if size > 0)
    return (f"<h3>{escaped(label)}: {show_bytes(sizes.total())}</h3>"
            f'<div class="bar" aria-hidden="true">{pieces}</div><ul class="key">{key}</ul>')


def picture(shown: dict[str, Result]) -> str:
    """By holder if all were profiled, or else by kind of page. A colour means one thing in all."""
    is_profiled = all(result.items("holders") for result in shown.values())
    bars = {label + ", when profiled" * is_profiled: sizes for label, result in shown.items()
            if (sizes := (_by_holder if is_profiled else _by_part)(result)).total() > 0}
    if not bars:
        return ""
    longest = max(sizes.total() for sizes in bars.values())
    largest: Counter[str] = Counter()
    for sizes in bars.values():
        largest |= sizes
    del largest[REST]
    names = [name for name, size in largest.most_common(NAMED) if size >= SMALLEST_NAMED * longest]
    palette = dict(zip(names, HOLDER_COLOURS) if is_profiled
                   else zip(FOOTPRINT_PARTS.values(), COLOURS))  # as in the charts over time
    colours = {name: palette[name] for name in names} | {REST: REST_COLOUR}
    caption = ("Who holds it at its peak. Profiling is an execution of its own." if is_profiled else
               "Its parts at the peak of the median run. --profile says who holds them.")
    return ('<figure class="shares">'
            + "".join(_bar(label, sizes, colours, longest) for label, sizes in bars.items())
            + f"<figcaption>{caption}</figcaption></figure>")
