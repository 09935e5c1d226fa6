"""The command that writes a report."""

from pathlib import Path

from dakm.cli.display import as_json, say
from dakm.cli.options import ANYWHERE, Flag, Output, Where


def report(
    source: Path,
    /,
    *,
    output: Output,
    store: str | None = None,
    split: str | None = None,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Write one self-contained HTML page about a model or a sweep.

    Parameters
    ----------
    source
        A model file, or a sweep's folder.
    output
        The HTML file to write.
    store
        Add a model's test scores, ROC curves, calibration and importance, from this store's test samples.
    split
        Default: the one that the model was trained on.
    json
        Print JSON.
    """
    from dakm.report.page import write_page

    write_page(source, output, store, split, None, where.runtime())
    if json:
        return as_json({"report": str(output)})
    say(f"Wrote {output}.")
