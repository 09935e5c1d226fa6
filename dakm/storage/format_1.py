"""The migration of format 1, in stores and models alike. There every JSON object had a `type`."""

import json
from typing import Any

from dakm.storage.records import TAG

FUNCTION_OF_METRIC = {
    "sqeuclidean": "rbf",
    "dot": "linear",
    "chi2": "chi2",
    "cityblock": "laplacian",
    "intersection": "intersection",
}
FIELDS = {
    "Kernel": "name matrix width rate",
    "Mixture": "weights geometric",
    "Term": "block weights coef",
    "Model": "kind kernels mixtures support terms intercepts",
    "Measure": "view metric offset scale precise polynomial",
    "View": "support width columns column_names",
    "Origin": "location digests rows width ids split fingerprint",
    "Inputs": "samples named measures views origin column_ids",
    "BlockSummary": "name weight support selected added top_samples top_shares",
    "Validation": "scoring score folds experts curves weights confusion precision",
    "Summary": "kernel_names alignment z dropped screening_note groups linkage kernel_weights blocks Cs C validation "
    "steps unconverged",
    "Saved": "version method parameters classes attributes model summary inputs",
    "Ref": "path digest",
    "MatrixEntry": "ref distance means measure standardized_on standardized_split",
    "ViewEntry": "ref width sparse column_names",
    "Manifest": "shape kernels matrices views samples label_names splits",
    "array": "data",
    "dict": "items",
    "slice": "bounds",
}
RENAMED = {"kind": "task", "experts": "candidates", "measures": "functions", "measure": "function"}


def migrated(tree: Any) -> str:
    """A manifest, or a model's contents, as the JSON of format 2."""
    return json.dumps(_migrate(tree))


def _migrate(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_migrate, node))
    if not isinstance(node, dict):
        return node
    kind = node["type"]
    if set(node) != {"type", *FIELDS[kind].split()}:
        raise ValueError(f"a {kind} has the fields {sorted(node)}")
    if kind == "array":
        return {TAG: kind, "data": node["data"]}
    record = {str(RENAMED.get(name, name)): _migrate(value) for name, value in node.items() if name != "type"}
    if kind in ("dict", "slice"):
        return {TAG: kind} | record
    return CHANGES[kind](record) if kind in CHANGES else record


def _function(old: dict[str, Any]) -> dict[str, Any]:
    polynomial = old["polynomial"]
    return {
        TAG: "function",
        "name": "poly" if polynomial else FUNCTION_OF_METRIC[old["metric"]],
        "view": old["view"],
        "preparation": {
            "offset": old["offset"],
            "scale": old["scale"],
            "precise": old["precise"] and old["metric"] in ("sqeuclidean", "dot"),
        },
        "parameters": dict(zip(("gamma", "coef0", "degree"), polynomial, strict=True)) if polynomial else {},
    }


def _view(old: dict[str, Any]) -> dict[str, Any]:
    if isinstance(parts := old["support"], list):
        old["support"] = {TAG: "csr", "parts": parts, "shape": [parts[2]["data"]["shape"][0] - 1, old["width"]]}
    return old


def _inputs(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"ids": old["origin"]["ids"] if old["origin"] else old["column_ids"]}


def _saved(old: dict[str, Any]) -> dict[str, Any]:
    attributes = dict(old["attributes"]["items"]) | {"classes_": old["classes"]}
    no, dtype = attributes.pop("_no"), attributes.pop("_dtype")
    attributes = {
        name: {TAG: "objects", "items": one} if isinstance(one, list) else one for name, one in attributes.items()
    }
    if old["model"]["task"] == "multilabel":
        attributes["no_and_yes_"] = {TAG: "array", "data": {"values": [no, 1], "dtype": dtype}}
    return old | {"attributes": attributes}


CHANGES = {"Measure": _function, "View": _view, "Inputs": _inputs, "Saved": _saved}
