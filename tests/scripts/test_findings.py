"""One definition of growth: on results made up at random, all that speak of it agree."""

import random
import re

import pytest
from bs4 import BeautifulSoup

from desk import GROWTH, KIB, Desk, bisection, gate_command, made, names, profile, render
from support import MIB


@pytest.fixture
def desk(tmp_path, capsys):
    return Desk(tmp_path, capsys)


def drawn_pair(draw, name):
    count, noise = draw.choice([1, 3, 5]), draw.choice([0, 0.001, 0.03, 0.2])
    heap, other = (round(2 ** draw.uniform(10, 28)) for _ in range(2))
    is_server, has_heap = draw.random() < 0.3, draw.random() < 0.8

    def side():
        own, rest = (round(size * draw.choice([1, 1, 1, 0.3, 0.97, 1.04, 1.2, 3]))
                     for size in (heap, other))
        leak = draw.choice(["yes", "no", "unknown"]) if is_server else None
        return made(name, [round((own + rest) * draw.gauss(1, noise / 2)) for _ in range(count)],
                    [own] * count if has_heap else None, leak,
                    draw.choice([100, 104, 900]) * KIB * (leak != "no"))
    return side(), side()


@pytest.mark.parametrize("seed", range(60))
def test_diff_the_gate_bisection_and_the_page_agree(seed, desk):
    draw = random.Random(seed)
    pairs = [drawn_pair(draw, f"job{i}") for i in range(draw.choice([1, 3, 6]))]
    old, new = map(list, zip(*pairs))
    percent = draw.choice([1, 2.5, 10, 50])

    status = desk.diff(old, new, f"threshold={percent}", f"output={desk.folder / 'page'}")
    grown = set(re.findall(r"over the threshold: new (job\d)", desk.err))
    assert status == bool(grown) and all(f"new {name} " in desk.opening() for name in grown)
    page = BeautifulSoup((desk.folder / "page/report.html").read_text(), "html.parser")
    assert {mark.parent.text.split()[1] for mark in page.select(".over")} == grown
    assert desk.gate(old, new, percent) == status
    assert set(re.findall(r"(?m)^OVER +(job\d)", desk.out)) == grown
    assert set(re.findall(r"(?m)^(job\d) ", desk.out)) == grown
    assert {after["name"] for before, after in pairs
            if desk.judge(before, after, percent) == bisection.HAS_GROWN} == grown


@pytest.mark.parametrize("seed", range(20))
def test_sides_swap_and_commands_have_no_bearing_on_each_other(seed, desk):
    draw = random.Random(1000 + seed)
    old, new = map(list, zip(*(drawn_pair(draw, f"job{i}") for i in range(8))))
    found = desk.findings(old, new)
    assert [one for one in found if one["result"] != "job7"] == desk.findings(old[:7], new[:7])
    order = [{"leak": "regression"}.get(one["kind"], one["kind"]) for one in found]
    assert order == sorted(order, key=["regression", "saving", "moved", "unchanged"].index)

    def sizes(findings):
        return {one["result"]: one for one in findings if one["metric"] != GROWTH}

    back = desk.findings(new, old)
    opposite = {"regression": "saving", "saving": "regression"}
    assert sizes(back) == {
        name: one | {"kind": opposite.get(one["kind"], one["kind"]), "change": -one["change"],
                     "low": -one["high"], "high": -one["low"]}
        for name, one in sizes(found).items()}
    mended = {one["result"] for one in back if (one["kind"], one["metric"]) == ("saving", GROWTH)}
    desk.diff(old, new, "threshold=0")
    assert set(re.findall(r"threshold: new (job\d) leaks", desk.err)) == mended


@pytest.mark.parametrize("before, after, kind, metric, most", [
    ((98 * MIB, 2 * MIB), (17 * MIB, 17 * MIB), "saving", "footprint", None),
    ((40 * MIB, 2 * MIB), (40 * MIB, 30 * MIB), "moved", "heap", None),
    ((32 * MIB, 1024), (32 * MIB, 1536), "regression", "heap", 0.0015),
    ((40 * MIB, 39 * MIB), (44 * MIB, 39 * MIB), "regression", "footprint", 10),
    ((100 * KIB, 5 * MIB), (100 * KIB, 8 * MIB), "regression", "heap", 60),
    ((32 * MIB, MIB), (32 * MIB, 64 * MIB), "regression", "heap", 0.78),
    ((2 * MIB, 0), (2.9 * MIB, 0), "regression", "footprint", None),
    ((None, 100), (None, 150), "regression", "heap", 50),
    ((40 * MIB, MIB), (40.2 * MIB, MIB), "unchanged", "footprint", None)],
    ids=["mmap to less malloc", "mmap to malloc", "512 bytes", "outside the heap", "untouched",
         "untouched in a large process", "under a MiB", "no footprint", "within a batch"])
def test_the_footprint_decides_and_the_heap_refines(before, after, kind, metric, most, desk):
    """`most` is the largest threshold that it fails."""
    old, new = made("app", *before), made("app", *after)
    found, = desk.findings([old], [new])
    assert (found["kind"], found["metric"]) == (kind, f"peak_{metric}_bytes")
    assert found["low"] <= found["change"] <= found["high"]
    assert desk.judge(old, new, most or 0) == (bisection.HAS_GROWN if most else 0)
    assert desk.judge(old, new, 1.02 * (most or 0)) == bisection.HAS_NOT_GROWN


def test_a_racy_heap_decides_nothing(desk):
    old, new = (made(heap=size) for size in (MIB, MIB + 100 * KIB))
    assert desk.findings([old], [new])[0]["kind"] == "regression"
    new["metrics"]["most_threads"] = 7
    assert desk.findings([old], [new])[0]["kind"] == "unchanged"


def test_a_lower_bound_is_compared_with_nothing(desk):
    polled = made(footprint=200 * MIB, at_least={"peak_footprint_bytes": "it was polled"})
    assert [one["kind"] for one in desk.findings([made()], [polled])] == ["unknown"]
    assert desk.judge(made(), polled, 10) == bisection.CANNOT_TELL
    assert desk.diff([made(), made("b")], [polled, made("b", 200 * MIB)], "threshold=10") == 1


def test_every_change_gets_a_line_and_the_worst_comes_first(desk):
    old = [made(name, heap=50 * MIB, leak="no", sites={"load": 50 * MIB}) for name in "abcdef"]
    new = [made("a", 20 * MIB, 10 * MIB), made("b", heap=50 * MIB + 16),
           made("c", 130 * MIB, 80 * MIB, sites={"load": 50 * MIB, "index": 30 * MIB}),
           made("d", heap=50 * MIB, leak="yes", rate=400 * KIB), *old[4:]]
    found = desk.findings(old, new)
    assert [(one["result"], one["kind"], one.get("culprit")) for one in found[:4]] == [
        ("d", "leak", None), ("c", "regression", "index"), ("b", "regression", None),
        ("a", "saving", None)]
    desk.diff(old, new)
    assert re.match(r"new d leaks: .* 400.0 KiB/s .* that is new since old d\. "
                    r"new c has .*: \+30.0 MiB .* most of it in index\. new b .* \+16 B .* "
                    r"new a .* -80.0 MiB .* did not change", desk.opening())
    assert len(desk.out.splitlines()) <= 40


def test_differing_output_comes_first_and_voids_a_saving(desk):
    found = desk.findings([made("a"), made("b")],
                          [made("a", 900 * MIB), made("b", MIB, same_output=False)])
    assert [(one["result"], one["metric"]) for one in found] == [
        ("b", "output"), ("a", "peak_footprint_bytes")]


@pytest.mark.parametrize("leak, said, cell", [
    ("yes", "keeps growing by 1.0 MiB/s (between 921.6 KiB/s and 1.1 MiB/s), most of it in forget",
     "1.0 MiB/s"),
    ("no", "does not leak; anything over 1.1 MiB/s would have shown", "no, under 1.1 MiB/s"),
    ("unknown", "under steady load for 90 s", "unknown")])
def test_a_server_has_one_answer_and_one_rate(leak, said, cell, desk):
    gained = profile({"enlarge_table": 16 * MIB, "forget": 4 * MIB}, moment="growth", seconds=4)
    desk.run(render.render, desk.saved("r", [made(leak=leak, rate=MIB, snapshots=[gained])]))
    assert said in desk.opening() and re.search(r"\nleak +(.*)", desk.out)[1] == cell
    assert "B/s" not in desk.out.partition("Heap gained")[2].partition("20.0 MiB")[0] != ""


@pytest.mark.parametrize("leak, place, said", [
    ("yes", "free_memory", "app leaks: its heap keeps growing by 1.0 MiB/s .* will follow"),
    ("unknown", "java_heap", "The footprint of app is steady, but a leak inside Java's heap")])
def test_a_leak_that_the_footprint_hides_is_not_said_to_be_in_it(leak, place, said, desk):
    desk.run(render.render, desk.saved("r", [made(leak=leak, rate=MIB, leak_hidden_in=place)]))
    assert re.search(said, desk.opening()) and "container limit of" not in desk.opening()


def test_only_a_new_leak_fails_the_gate_and_a_written_budget_holds(desk):
    sound, leaking = made(leak="no"), made(leak="yes", rate=MIB)
    assert desk.gate([sound], [leaking], 10) == 1 and "that is new since its baseline" in desk.out
    assert desk.gate([leaking], [leaking], 10) == 0 and "advisory app leak" in desk.out
    assert desk.gate([made(heap=MIB)], [made(footprint=20 * MIB, heap=15 * MIB)], 10) == 0
    budgets = desk.folder / "budgets.toml"
    budgets.write_text(budgets.read_text() + '[[budget]]\nname = "app"\n'
                       'metric = "peak_heap_bytes"\nmax_increase = "10%"\n')
    assert desk.run(gate_command.run, f"results={desk.folder / 'new'}", f"budgets={budgets}") == 1


def test_no_limit_is_given_for_a_leak(desk):
    for leak, cell in ("no", "120.0 MiB"), ("yes", "none, as it leaks"):
        server = made(leak=leak, rate=MIB)
        server["metrics"]["suggested_limit_bytes"] = 120 * MIB
        desk.run(render.render, desk.saved("r", [server]))
        assert re.search(r"\ncontainer limit +(.*)", desk.out)[1] == cell
        assert ("--memory=120m" in desk.opening()) == (leak == "no")


def test_allocators_are_ranked_by_the_footprint(desk):
    runs = [made(f"app/{allocator}", footprint * MIB, command="app", allocator=allocator)
            for allocator, footprint in (("glibc", 12), ("tcmalloc", 10))]
    for run, rss in zip(runs, (13, 17)):
        run["metrics"]["peak_rss_bytes"] = rss * MIB
    desk.run(render.render, desk.saved("r", runs))
    assert desk.opening().startswith("app is smallest under tcmalloc: its peak footprint is 10.0")


def test_what_watching_did_shows_on_the_terminal_and_the_page(desk):
    old, new = made(), made(at_most={"wall_seconds": "it includes 9 ptrace stops"},
                            disturbed="a timeout ended late")
    for result, seconds in (old, 1), (new, 3):
        result["metrics"]["wall_seconds"] = seconds
    desk.diff([old], [new], f"output={desk.folder / 'page'}")
    page = BeautifulSoup((desk.folder / "page/report.html").read_text(), "html.parser")
    for text in desk.out, page.text:
        assert "at most 3.00 s" in text and "+2.00 s" not in text
        assert "9 ptrace stops" in text and "a timeout ended late" in text


def test_sampling_error_is_not_shown_as_a_change(desk):
    old, new = ([made(profiles=[profile(sizes, profiler="jemalloc", sampled=True)])] for sizes in (
        {"steady": 64 * MIB, "grew": MIB}, {"steady": 63 * MIB, "grew": 3 * MIB}))
    desk.diff(old, new)
    assert re.search(r"\ngrew .* \+2.0 MiB\ntotal .* ~\n", desk.out) and "steady" not in desk.out


@pytest.mark.parametrize("name, short", [
    ("std::vector<int>::push_back < main", "std::vector<int>::push_back < main"),
    ("std::_Hashtable<std::basic_string<char>, std::pair<int, long>, Hash<(anonymous namespace)::K>"
     " >::rehash(unsigned long) table.h:7 < main",
     "std::_Hashtable<...>::rehash(...) table.h:7 < main"),
    ("operator<< <std::basic_ostream<char, std::char_traits<char> >, LongName>", None),
    ("<alloc::vec::Vec<T, A> as alloc::vec::spec_extend::SpecExtend<T, I>>::spec_extend"
     "::h0123456789abcdef", "alloc::vec::Vec<...>::spec_extend"),
    ("a::" * 300 + "leaf", None)])
def test_long_names_are_shortened(name, short):
    found = names.shortened(name)
    assert found == short if short else len(found) <= names.LONGEST and found[-4:] == name[-4:]
