"""The command that writes a report."""

from pathlib import Path

from dakm.cli.display import as_json, say
from dakm.cli.options import Flag, Output


def report(source: Path, /, *, output: Output, json: Flag = False) -> None:
    """Write one self-contained HTML page about a model or a sweep.

    Parameters
    ----------
    source
        A model file, or a sweep's folder.
    output
        The HTML file to write.
    json
        Print JSON.
    """
    from dakm.report import write_report

    write_report(source, output)
    if json:
        return as_json({"report": str(output)})
    say(f"Wrote {output}.")
