"""The `satisficing-rl` command: running one, and how it ends."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence

from satisficing_rl.cli.commands import app, imported

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # What a shell reports for SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake ends in a message, and a bug in users' code in a traceback too."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit its encoding.
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
        try:
            app(arguments)
        except KeyboardInterrupt as stop:
            print(_with_notes("\nStopped.", stop), file=sys.stderr, flush=True)
            sys.stdout.flush()
            os._exit(_INTERRUPTED)  # A normal exit would wait for any thread that is compiling.
        except (ValueError, OSError, ImportError, MemoryError) as error:
            trace = "".join(traceback.format_exception(error))
            if any(f'File "{place}' in trace for place in imported):  # A worker's comes as text.
                sys.exit(trace)
            if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has had enough.
                sys.exit(_PIPE_CLOSED)
            sys.exit(_with_notes(f"Error: {_message(error)}", error))


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def _with_notes(message: str, error: BaseException) -> str:
    return "\n".join([message, *getattr(error, "__notes__", ())])
