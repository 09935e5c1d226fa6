"""The options of `dakm train` that are the estimators' parameters."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from dakm.cli.options import Several, number, pairs
from dakm.errors import InputError


@Parameter(name="*", group="Method")
@dataclass(frozen=True)
class MethodOptions:
    """The estimators' parameters.

    Parameters
    ----------
    method
        The two-stage AKM, or an SVM on one weighted kernel.
    kernel_groups
        A count, none, or NAME=KERNEL,KERNEL for each group. Default: 4 for akm, none for mkl.
    similarity
        What kernels are grouped by. Default: centered.
    within
        Weighting of a group's members, or best. Default: average.
    weighting
        For mkl: l1, l2 (default), any p >= 1, average, product, polarization, align or alignf.
    blocks
        For akm: weights learned on held-out scores (default), or the paper's equal blocks.
    cell_size
        For akm on features: rows in a cell, or none for an exact fit. Default: auto, cells above 10,000 rows.
    standardize
        For features without a named kernel: whether columns are z-scored. Default: both are tried.
    screen
        Drop kernels that are unrelated to the labels. Default: on.
    normalize
        Divide each kernel by its spread. Default: on.
    C
        One value or a grid. Default: 0.01 0.1 1 10 100 1000; for regression up to 100, or for ridge 100000.
    cv
        Number of folds, or none for raw scores. Default: the split's validation part, or else 5.
    scoring
        A scikit-learn scorer's name. Default: r2 for regression, accuracy for multi-class, else average_precision.
    class_weight
        balanced, or CLASS=WEIGHT for some classes. For the class -1, write --class-weight=-1=WEIGHT.
    positive
        Of two classes, the one that scores are about. Default: 1 or True, or else the rarer.
    tol
        The solver's tolerance. Default: 0.001.
    max_iter
        The solver's steps per problem.
    random_state
        Seed of the folds. Default: 0.
    """

    method: Literal["akm", "mkl"] = "akm"
    kernel_groups: Several = None
    similarity: Literal["centered", "alignment", "kl"] | None = None
    within: str | None = None
    weighting: str | None = None
    blocks: Literal["learned", "equal"] | None = None
    cell_size: Several = None
    standardize: bool | None = None
    screen: bool | None = None
    normalize: bool | None = None
    C: Annotated[Several, Parameter(name=["--C", "--c", "-C"])] = None
    cv: Several = None
    scoring: str | None = None
    class_weight: Several = None
    positive: str | None = None
    tol: float | None = None
    max_iter: int | None = None
    random_state: int | None = None

    def estimator(self, labels: Any) -> Any:
        """A classifier or a regressor, as a store's labels ask."""
        from dakm.workflow.stored import classes_of, estimators_for, refuse_class_parameters

        given = {name: value for name, value in vars(self).items() if value is not None and name != "method"}
        refuse_class_parameters(given, labels)
        kinds = estimators_for(labels)
        for name, other in kinds.items():
            if name != self.method and other.joins_by in given:
                raise InputError(f"--{other.joins_by} needs --method {name}.")
        if self.cell_size:
            if "cell_size" not in kinds[self.method]().get_params():
                raise InputError("--cell-size needs --method akm.")
            text = " ".join(self.cell_size).lower()
            given["cell_size"] = (
                {"none": None, "auto": "auto"}[text] if text in ("none", "auto") else number(text, "--cell-size")
            )
        if self.C:
            given["C"] = [number(value, "--C") for item in self.C for value in item.split(",")]
        for name in ("cv", "kernel_groups"):
            text = " ".join(given.get(name, ()))
            if name in given and (name == "cv" or "=" not in text):
                given[name] = None if text.lower() == "none" else number(text, f"--{name.replace('_', '-')}")
        if isinstance(given.get("kernel_groups"), list):
            groups = pairs(given["kernel_groups"], "--kernel-groups", "NAME=KERNEL,KERNEL")
            given["kernel_groups"] = {name: members.split(",") for name, members in groups.items()}
        if self.class_weight == ["balanced"]:
            given["class_weight"] = "balanced"
        elif self.class_weight:
            by_text = {str(name): name for name in classes_of(labels)}
            weights = pairs(self.class_weight, "--class-weight", "balanced or CLASS=WEIGHT")
            given["class_weight"] = {
                by_text.get(name, name): number(value, "--class-weight") for name, value in weights.items()
            }
        estimator = kinds[self.method](**given)
        estimator.check_parameters()
        return estimator


DEFAULTS = MethodOptions()
