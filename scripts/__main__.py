"""The commands that read results. mapbench has already checked their usage."""

import argparse
import importlib.util
import signal
import sys
import traceback
from pathlib import Path

import budgets
import gate
import gate_output
import render
import results as results_file
from console import RED, note, warn
from failure import BAD_INPUT, BROKEN_MEASUREMENT, BadInput, BrokenMeasurement, Failure
from files import append_text, write_text


def require(module: str) -> None:
    if not importlib.util.find_spec(module):
        raise BrokenMeasurement(f"{sys.executable} has no {module}; install python3-{module}, "
                                "or set MAPBENCH_PYTHON to a Python that has it")


def run_gate(options: argparse.Namespace) -> int:
    results = results_file.load(options.results)
    if not (options.update or options.budgets == "-" or Path(options.budgets).exists()):
        raise BadInput(f"there is no {options.budgets}; --update would create it")
    checks = list(gate.soundness(results))
    if not (options.update and checks):
        if options.update:
            require("tomlkit")
            import budgets_update
            budgets_update.update(options.budgets, results)
        metrics = results_file.METRICS.union(*(result.data["metrics"] for result in results))
        parsed = budgets.parse(budgets.read(options.budgets), options.budgets, metrics)
        checks = gate.Gate(results, parsed).checks()
        if ungated := sorted({r.name for r in results} - {check.name for check in checks}):
            more = f" and {len(ungated) - 1} more" if ungated[1:] else ""
            warn(f"there is no budget for {ungated[0]}{more}")

    print(gate_output.for_terminal(checks, options.verbose), flush=True)
    if options.markdown:
        append_text(options.markdown, gate_output.as_markdown(checks))
    if options.junit:
        write_text(options.junit, gate_output.as_junit(checks))
    if options.bencher:
        write_text(options.bencher, gate_output.as_bencher(results, checks))
    return gate.exit_status(checks)


def run(options: argparse.Namespace) -> int:
    if options.command == "gate":
        return run_gate(options)
    if options.command == "check" or options.output:
        require("matplotlib")
    if options.command == "render":
        render.render(options.results, options.format, options.output)
    elif options.command == "finish":
        render.finish(options.results[0], options.format, options.output)
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"mapbench {sys.argv[1]}")
    parser.set_defaults(command=sys.argv[1])
    parser.add_argument("results", nargs="*")
    parser.add_argument("--budgets")
    parser.add_argument("--format", default="table")
    for flag in ("--update", "--verbose"):
        parser.add_argument(flag, action="store_true")
    for path in ("--output", "--markdown", "--junit", "--bencher"):
        parser.add_argument(path, type=Path)
    return parser.parse_args(sys.argv[2:])


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that files close
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    options = parse_arguments()
    try:
        return run(options)
    except Failure as failure:
        note(str(failure), "error: ", RED)
        return failure.status
    except OSError as error:
        note(f"cannot write the output: {error}", "error: ", RED)
        return BAD_INPUT
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        note(f"the results are not as mapbench writes them ({error!r})", "error: ", RED)
        return BAD_INPUT
    except Exception:
        traceback.print_exc()
        return BROKEN_MEASUREMENT  # Python's own status, 1, would mean over budget


if __name__ == "__main__":
    sys.exit(main())
