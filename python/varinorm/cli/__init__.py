"""The `varinorm` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

import varinorm

COMMANDS = {
    "demo": "watch it learn real data, beside scikit-learn's online learner",
    "fit": "learn a model from a file",
    "predict": "apply a saved model to a file",
    "inspect": "describe a saved model",
    "compare": "race the learners and their bounds on a stream of gradients",
}
EXTRA_PACKAGES = ("pyarrow", "rich", "matplotlib")
FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser = _parser(argv[0] if argv else None)
        args = parser.parse_args(argv)
        if args.command is None:
            parser.print_help()
            return 0
        status: int | None = args.run(args)
        sys.stdout.flush()
        return status or 0
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in EXTRA_PACKAGES:
            raise
        message = f"this needs {package}. In a clone of varinorm, run: pip install '.[cli]'"
    except BrokenPipeError:  # as after `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, MemoryError) as error:
        message = str(error) or "out of memory"
    except KeyboardInterrupt:
        return INTERRUPTED
    print(f"varinorm: error: {message}", file=sys.stderr)
    return FAILED


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="varinorm", description="Online linear models with nothing to tune."
    )
    parser.add_argument("--version", action="version", version=f"varinorm {varinorm.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose.capitalize() + ".")
        if name == chosen:  # the others' imports would slow the start
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
