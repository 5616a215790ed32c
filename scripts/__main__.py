"""The commands that read results: COMMAND CATALOG NAME=VALUE..., all already checked."""

import os
import signal
import sys
import traceback

from base import catalog
from base.console import RED, note
from base.failure import BROKEN_MEASUREMENT, Failure, require
from base.settings import Settings


def run(command: str, settings: Settings) -> int:
    require("wcwidth")
    if command == "check":
        require("matplotlib")
    elif command == "judge":
        import bisection
        return bisection.judge(settings)
    elif command == "gate":
        from gate import gate_command
        return gate_command.run(settings)
    else:
        import render
        if command == "diff":
            return render.diff(settings)
        {"finish": render.finish, "render": render.render}[command](settings)
    return 0


def main(command: str, known: str, *words: str) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that files close
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        settings = Settings(words)
        catalog.load(known, settings.text("program"))
        return run(command, settings)
    except Failure as failure:
        note(str(failure), "error: ", RED)
        return failure.status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception:
        traceback.print_exc()
        note("this is a fault in mapbench itself, not in its input", "error: ", RED)
        return BROKEN_MEASUREMENT  # Python's own status, 1, would mean over budget


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # or Python would try again to flush an unwritable output
