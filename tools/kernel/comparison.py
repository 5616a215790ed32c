"""Runs one program twice, for the kernel and for mapbench, and says whether they agree."""

from typing import Any, NamedTuple, Sequence

from kernel.guest import Guest

MIB = 1 << 20


class Comparison(NamedTuple):
    kernel_bytes: int
    result: dict[str, Any]

    @property
    def footprint_bytes(self) -> int:
        return int(self.result["metrics"]["peak_footprint_bytes"])

    @property
    def doubt(self) -> str:
        return str(self.result.get("at_least", {}).get("peak_footprint_bytes", ""))

    @property
    def error(self) -> float:
        """As a share of what is allowed: 5% or 3 MiB."""
        return abs(self.footprint_bytes - self.kernel_bytes) / max(self.kernel_bytes / 20, 3 * MIB)

    @property
    def agrees(self) -> bool:
        return self.error <= 1 and not self.doubt

    def __str__(self) -> str:
        text = f"the kernel {self.kernel_bytes / MIB:.1f} MiB, mapbench "
        return text + f"{self.footprint_bytes / MIB:.1f}" + f" ({self.doubt})" * bool(self.doubt)


def judged(guest: Guest, result: dict[str, Any], command: str, *options: str) -> Comparison:
    """mapbench has gone first, so that the cgroup is not charged for reading the program."""
    verdict = guest.judge(command, *options)
    if verdict.status:
        raise SystemExit(f"in the guest, wait status {verdict.status} from: {command}")
    return Comparison(verdict.held_bytes, result)


def compare_steps(guest: Guest, steps: Sequence[str]) -> Comparison:
    command = f"/build/kernel/actor /dev/shm {' '.join(steps)}"
    guest.run("rm -f locked-*")
    result = guest.measure(command, "--once")
    guest.run("rm -f locked-*")
    return judged(guest, result, command, "--steps")
