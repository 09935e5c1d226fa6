import os
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import KFold

from dakm import InputError
from dakm.estimators.classifiers import CLASSIFIERS
from dakm.sweep.file import ELSEWHERE
from dakm.sweep.parameters import PARAMETERS
from dakm.sweep.plan import make_plan

CLEAN = """splits = ["one"]
C = [0.1, 1, 10]
[[run]]
method = "akm"
kernel_groups = [2, 4]
within = ["l1", "average"]
[[run]]
method = "mkl"
weighting = ["l2", "product"]
"""


def test_lists_are_axes_except_c(write):
    index = make_plan(write(CLEAN)).index
    assert [run.name for run in index.runs] == [
        *(f"akm kernel_groups={count} within={within}" for count in (2, 4) for within in ("l1", "average")),
        "mkl weighting=l2 kernel_groups=none",
        "mkl weighting=product kernel_groups=none",
    ]
    assert all(run.parameters["C"] == [0.1, 1, 10] for run in index.runs)
    assert index.splits == ["one"]


def test_the_documented_table_has_its_16_cells(write):
    page = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text(encoding="utf-8")
    example = re.search(r'store = "corel5k.zarr"\n(.*?)```', page, re.DOTALL)[1]
    runs = [run.parameters for run in make_plan(write(example)).index.runs]
    assert len(runs) == 16
    assert {(run.get("weighting") or run["blocks"], run.get("within")) for run in runs} == {
        (row, column) for row in ("l1", "l2", "average", "equal") for column in (None, "l1", "l2", "average")
    }


def test_every_parameter_of_the_estimators_is_a_key_or_explained():
    assert {name for cls in CLASSIFIERS.values() for name in cls().get_params()} <= {*PARAMETERS, *ELSEWHERE}


def test_the_store_is_relative_to_the_file(store, tmp_path):
    (path := tmp_path / "sweep.toml").write_text(f"store = '{os.path.relpath(store, tmp_path)}'")
    index = make_plan(path).index
    assert Path(index.store).samefile(store)
    assert index.splits == ["one", "two"]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n\n  "),
        lambda text: text.replace(CLEAN, CLEAN.upper()),
        lambda text: text.replace(CLEAN, re.sub(r'"(\w+)"', r'" \1 "', CLEAN)),
        lambda text: text.replace("kernel_groups", "kernel-groups"),
        lambda text: text.replace("[0.1, 1, 10]", "[1e1,1.0,0.1,1]"),
        lambda text: text.replace('"l1", "average"', '1, "linf", "l1.0"'),
        lambda text: text + 'cv = 5\nscoring = "accuracy"\nscreen = true\nkernel_groups = "None"\nclass_weight.cat = 1',
    ],
)
def test_spelling_does_not_matter(write, respell):
    clean = make_plan(path := write(CLEAN)).index
    path.write_bytes(respell(path.read_text()).encode())
    assert make_plan(path).index == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[run]]\n[[run]]\nkernel_group = 2", "run 2: unknown key 'kernel_group'. Did you mean kernel_groups"),
        ("[[runs]]\nC = 1", "Did you mean run"),
        ("[[run]]\nsplits = 'one'", "top of the file"),
        ("kernel = 'rbf'", "dakm build"),
        ("C = 1\nc = 2", "given twice"),
        ("run = 3", r"\[\[run\]\]"),
        ("splits = ['three']", "no split 'three'"),
        ("within = []", "empty list"),
        ("method = 'svm'", "method is 'svm'"),
        ("within = ['l1', 'l0']", "within is 'l0'"),
        ("[[run]]\nweighting = 'l1'", 'run 1: weighting would have no effect, as it needs method = "mkl"'),
        ("kernel_groups = 'none'\nwithin = 'l1'", "needs kernel_groups"),
        ("kernel_groups = {x = 'a', y = 'e'}", "kernel_groups names 'e'"),
        ("class_weight = {cow = 2}", "classes =1\\+1, cat, dog"),
        ("random_state = 'none'", "whole number"),
        ("tol = 0,001", "line 2.*decimals with a point"),
        ("tol = '0,001'", "decimals with a point"),
        ("C = [0,1; 1]", "decimals with a point"),
        ("C = [0,1,1]", "decimals with a point"),
        ("C = [1,5, 10]", "line 2: .* may hold a decimal comma"),
        ("C = [\n  1,5,\n  10,\n]", "may hold a decimal comma"),
        ("screen = False", "lower case"),
        ("kernel_groups = none", "between quotes"),
        ("method = “akm”", "straight quotes"),
        ("My sweep\nC = 1", "comment that starts with #"),
    ],
)
def test_mistakes_are_named(write, text, message):
    with pytest.raises(InputError, match=f"sweep.toml.*{message}"):
        make_plan(write(text))


def test_a_dict_takes_python_values(store):
    sweep = {"store": store, "kernel_groups": (None, np.int64(2)), "C": np.logspace(0, 1, 2), "cv": range(2, 4)}
    runs = make_plan(sweep).index.runs
    assert [run.name for run in runs] == [f"akm kernel_groups={g} cv={cv}" for g in ("none", 2) for cv in (2, 3)]
    for extra, message in [({"cv": KFold()}, "number of folds"), ({"random_state": range(5000)}, "limit is 10,000")]:
        with pytest.raises(InputError, match=message):
            make_plan(sweep | extra)


def test_runs_with_like_named_groups_have_names_of_their_own(store):
    groups = [{"x": "[ab]", "y": "[cd]"}, {"y": [3, 2], "x": ["b", "a"]}, {"x": "a", "y": "[bcd]"}]
    runs = make_plan({"store": store, "kernel_groups": groups}).index.runs
    assert len({run.name for run in runs}) == len(runs) == 2
