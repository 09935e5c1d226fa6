"""Stated limits, far above real use, checked before memory is allocated."""

from dakm.errors import InputError

LIMITS = {
    "samples": 200_000_000,
    "training samples": 200_000_000,
    "kernels": 10_000,
    "classes": 10_000,
    "features": 100_000_000,
    "bytes in one array that must be read whole": 2**35,
    "bytes of model header": 2**28,
}


def check_limit(what: str, count: int, where: str) -> None:
    """Refuse `count` of `what`, a key of LIMITS, if it is past the limit. `where` names the file or argument."""
    if count > LIMITS[what]:
        raise InputError(f"{where} has {count:,} {what}; dakm's limit is {LIMITS[what]:,}.")
