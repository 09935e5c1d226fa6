"""Commands that look at what is there: align, info and verify."""

from pathlib import Path
from typing import Literal

from dakm.cli.display import as_json, note, say, table
from dakm.cli.options import ANYWHERE, Flag, Where
from dakm.errors import InputError


def align(
    store: str,
    /,
    *,
    split: str | None = None,
    similarity: Literal["centered", "alignment", "kl"] = "centered",
    kernel_groups: int = 4,
    json: Flag = False,
    where: Where = ANYWHERE,
) -> None:
    """Show how alike a store's kernels are, how they group, and how each aligns with the labels.

    Parameters
    ----------
    store
        Path or URL of the store.
    split
        Use this split's training rows. Default: the first split's.
    similarity
        What to group by.
    kernel_groups
        How many groups to form.
    json
        Print JSON.
    """
    from dakm.methods.grouping import SIMILARITIES
    from dakm.storage.store import Store
    from dakm.workflow.alignment import align_store

    if kernel_groups < 1:
        raise InputError("--kernel-groups must be at least 1.")
    opened = Store(store)
    chosen = opened.split(split or next(iter(opened.manifest.splits), None))
    with where.runtime() as runtime:
        found = align_store(opened, chosen, SIMILARITIES[similarity], kernel_groups, runtime)
    if json:
        return as_json(found)
    kind, of = (
        "Centred" if SIMILARITIES[similarity].centred else "Plain",
        f" of the split {chosen.name}" * bool(chosen.name),
    )
    say(f"{kind} alignment in %, on {found.samples:,} training samples{of}")
    group_of = {name: at for at, members in enumerate(found.groups, 1) for name in members}
    shown = range(len(found.kernels) if len(found.kernels) <= 12 else 0)
    rows = [
        (
            f"{at + 1} {name}",
            group_of[name],
            f"{100 * found.target_alignment[at]:.1f}",
            "-" if found.z is None else f"{found.z[at]:.1f}",
            *(f"{100 * found.alignment[at, other]:.0f}" for other in shown),
        )
        for at, name in enumerate(found.kernels)
    ]
    table(["kernel", "group", "labels", "z", *(str(other + 1) for other in shown)], rows)
    if not shown:
        say("--json gives the whole matrix.")


def info(path: str, /, *, json: Flag = False) -> None:
    """Describe a store or a model.

    Parameters
    ----------
    path
        A store or a model file.
    json
        Print JSON.
    """
    from dakm.cli.describe import describe_model, describe_store

    if Path(path).is_file() or (path.endswith(".dakm") and not Path(path).exists()):
        from dakm.estimators.fitted import read_fitted

        describe_model(read_fitted(path), json)
    else:
        from dakm.storage.store import Store

        describe_store(Store(path), json)


def verify(store: str, /, *, json: Flag = False, where: Where = ANYWHERE) -> int:
    """Read every chunk of a store and check its checksum.

    Parameters
    ----------
    store
        Path or URL of the store.
    json
        Print JSON.
    """
    from dakm.storage import verify as checks
    from dakm.storage.store import Store

    opened = Store(store)
    with where.runtime() as runtime:
        verdict = checks.verify(opened, runtime)
    if json:
        as_json(verdict)
    elif verdict.faults:
        for fault in verdict.faults[:20]:
            note(f"Error: {fault}")
        note(f"{len(verdict.faults):,} faults in {verdict.chunks:,} chunks.")
    else:
        say(f"All {verdict.chunks:,} chunks are intact.")
    return int(bool(verdict.faults))
