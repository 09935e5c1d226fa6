"""Fingerprints of content that are the same in every process and release."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A fingerprint of NumPy arrays, CSR arrays and anything that JSON can hold."""
    hasher = hashlib.sha256()
    for part in parts:
        if hasattr(part, "indptr"):
            part = digest(part.shape, part.data, part.indices.astype(np.int64), part.indptr.astype(np.int64))
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(json.dumps(part, sort_keys=True).encode())
    return hasher.hexdigest()[:16]
