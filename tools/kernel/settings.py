"""What a host cannot offer without changing the whole system."""

from contextlib import contextmanager
from typing import Iterator

from kernel import programs
from kernel.comparison import compare_steps
from kernel.guest import RUN, USER, Guest

HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage"
SMALL = "/build/kernel/actor /dev/shm 0:private:0:20"
# Each has its files and their values, and programs beside the generated ones.
SETTINGS = {
    "huge pages always": ({f"{HUGE_PAGES}/enabled": "always", f"{HUGE_PAGES}/shmem_enabled":
                           "always"}, ["0:private:0:32 0:shared:1:16 0:fork:1:0 1:touch:0:8"]),
    "hugetlb": ({"/proc/sys/vm/nr_hugepages": "128"}, [
        "0:hugetlb:0:32 0:fork:1:0 0:fork:2:0 1:touch:0:8 2:touch:0:16",
        "0:hugetlb:1:32 0:fork:1:0 1:touch:1:8 0:unmap:1:0 0:private:0:16"]),
}
SWAPPED = ["0:private:0:32 0:pageout:0:24 0:private:1:16",
           "0:private:0:32 0:pageout:0:32 0:fork:1:0 1:touch:0:8 1:private:1:8",
           "0:shared:0:32 0:pageout:0:24 0:private:1:16", "0:memfd:0:32 0:map:0:32 0:touch:0:32 "
           "0:pageout:0:24 0:private:1:16"]
NAMED = "0:private:0:16 0:name:0:0 0:shared:1:16 0:name:1:0 0:fork:1:0 1:sysv:2:8 0:discard:1:16"


@contextmanager
def changed(guest: Guest, values: dict[str, str]) -> Iterator[None]:
    before = {path: guest.run(rf"sed 's/.*\[\(.*\)\].*/\1/' {path}") for path in values}
    guest.run("\n".join(f"echo {value} >{path}" for path, value in values.items()))
    yield
    guest.run("\n".join(f"echo {value} >{path}" for path, value in before.items()))


def check_steps(guest: Guest, name: str, steps: str) -> tuple[str, bool]:
    found = compare_steps(guest, steps.split())
    return f"{name}: {found}" + f"\n    {steps}" * (not found.agrees), found.agrees


def check_restrictions(guest: Guest) -> Iterator[tuple[str, bool]]:
    for level in "34":
        with changed(guest, {"/proc/sys/kernel/perf_event_paranoid": level}):
            yield check_steps(guest, f"perf_event_paranoid {level}", "0:private:0:20")
            status, said = guest.attempt(f"{USER} {RUN} --once --json --profiler pages '{SMALL}'")
            yield (f"perf_event_paranoid {level}: the page profiler is refused by name",
                   status > 0 and "perf_event_paranoid" in said)
    with changed(guest, {"/proc/sys/kernel/yama/ptrace_scope": "1"}):
        yield check_steps(guest, "Yama 1", "0:memfd:0:20 0:pipes:0:8 0:close:0:0")
    with changed(guest, {"/proc/sys/kernel/yama/ptrace_scope": "2"}):
        found = compare_steps(guest, "0:private:0:20 0:pipes:0:8".split())
        yield f"Yama 2: {found}", found.error <= 1 and "ptrace" in found.doubt


def check_root_only(guest: Guest) -> Iterator[tuple[str, bool]]:
    steps = "0:memfd:0:1 0:fuse:1:0 0:fork:1:0 1:close:1:0"
    status, _ = guest.attempt(f"{RUN} --once --json --timeout 600 '{SMALL} {steps}' >/dev/null")
    yield "a file system that the program serves is never asked", not status
    status, said = guest.attempt(
        "grep -v Pss_ /proc/self/smaps_rollup >old; exec unshare -m sh -c "
        f"'mount --bind old /proc/$$/smaps_rollup && exec {RUN} --json true'")
    yield "a kernel without Pss_Anon is refused", status == 3 and "Linux 5.3" in said


def check(guest: Guest, seeds: int) -> Iterator[tuple[str, bool]]:
    yield check_steps(guest, "named mappings", NAMED)
    for name, (values, written) in SETTINGS.items():
        with changed(guest, values):
            mappers = programs.MAPPERS + " hugetlb" * 4 * (name == "hugetlb")
            for steps in written + [" ".join(programs.generate(seed, mappers))
                                    for seed in range(seeds)]:
                yield check_steps(guest, name, steps)
    guest.run("mkswap -q /dev/vdb; swapon /dev/vdb")
    for steps in SWAPPED:
        yield check_steps(guest, "swap", steps)
    guest.run("swapoff /dev/vdb")
    yield from check_restrictions(guest)
