"""The `dakm` command. Its modules import the heavy libraries inside their functions, so that --help is quick."""

import gc
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

from cyclopts import App

from dakm.cli import prefork
from dakm.cli.build import build
from dakm.cli.cross_validate import cross_validate
from dakm.cli.data import align, info, verify
from dakm.cli.demo import demo
from dakm.cli.display import note, spell_out_missing_characters
from dakm.cli.evaluate import evaluate
from dakm.cli.explain import explain
from dakm.cli.predict import predict
from dakm.cli.report import report
from dakm.cli.sweep import sweep
from dakm.cli.train import train
from dakm.errors import DakmError
from dakm.signals import stopping_cleanly

app = App(
    name="dakm",
    help="Distributed multiple kernel learning: one classifier or regressor from many kernels.",
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS: list[Callable[..., object]] = [
    *(demo, build, train, evaluate, cross_validate, explain, predict),
    *(sweep, report, align, info, verify),
]
for position, command in enumerate(COMMANDS):
    app.command(command, sort_key=position)


def main(arguments: Sequence[str] | None = None, *, fork_server: bool = False) -> int:
    """Run a command and return its exit status. What a user can mend ends in a message, not a traceback."""
    spell_out_missing_characters()
    try:
        with stopping_cleanly(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            if fork_server:
                prefork.start()
            return app(arguments) or 0
    except (DakmError, OSError, MemoryError) as error:
        note(f"Error: {str(error) or 'out of memory'}")
        return 1
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may be what has gone.
            note("Stopped.")
        return 130


def run() -> None:
    """The program. Collecting among the libraries' million lasting objects, on import and at exit, costs a second."""
    gc.set_threshold(400_000)
    status = main(fork_server=any(argument.partition("=")[0] == "--workers" for argument in sys.argv))
    gc.freeze()
    sys.exit(status)
