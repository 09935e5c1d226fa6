"""A clinic's export, from the first build to a report and to new patients."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dakm.storage.store import Store

pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture
def table(dakm):
    rng, rows = np.random.default_rng(0), 150
    smoker, age = rng.choice(["current", "former", "never"], rows), rng.normal(50, 10, rows).round(1)
    table = pd.DataFrame(
        {
            "Patient No": [f"{at:05}" for at in rng.permutation(rows)],
            "visit": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "age": age,
            "smoker": smoker,
            "family": np.arange(rows) // 3,
            "state": np.where(smoker == "current", "ill", "well"),
            "pressure": (age + rng.normal(size=rows)).round(2),
        }
    )
    table.to_csv("table.csv", index=False)
    return table


@pytest.fixture
def model(dakm, table):
    dakm("build s --features table.csv:age,smoker --labels table.csv:state --hold-out --sample-groups table.csv:family")
    dakm("train s -o m.dakm")


def test_a_fifth_is_held_out_in_whole_groups(dakm, table, model):
    test = Store("s").split("default").test
    assert len(test) == 30
    assert set(table["family"][test].value_counts()) == {3}
    dakm("report m.dakm --store s -o report.html")
    assert "Importance" in Path("report.html").read_text(encoding="utf-8")
    assert "takes the place of --splits" in dakm.refuses("build t --features table.csv --hold-out")


def test_categories_match_in_any_case_and_unseen_ones_are_named(dakm, table, model):
    table.to_csv("same.csv", index=False)
    table.assign(smoker=np.where(table.index % 2, table["smoker"].str.title(), table["smoker"])).to_csv(
        "case.csv", index=False
    )
    pd.testing.assert_frame_equal(
        dakm.predict("m.dakm --features case.csv"), dakm.predict("m.dakm --features same.csv")
    )
    table.replace({"smoker": {"current": "daily"}}).to_csv("other.csv", index=False)
    assert "'daily' in" in " ".join(dakm.run("predict m.dakm --features other.csv -o p.csv")[2].split())


def test_a_few_new_patients_keep_their_ids_in_any_column(dakm, table, model):
    table.iloc[:3, ::-1].to_csv("new.csv", index=False)
    dakm("predict m.dakm --features new.csv -o p.csv")
    assert pd.read_csv("p.csv", dtype=str)["id"].tolist() == table["Patient No"][:3].tolist()


def test_dates_with_dots_are_the_same_dates(dakm, table):
    table.to_csv("dots.csv", index=False, date_format="%d.%m.%Y")
    for name in ("table", "dots"):
        dakm(f"build {name} --features view={name}.csv:visit,age --labels {name}.csv:state")
    np.testing.assert_array_equal(*(Store(name).table("view").features[:] for name in ("table", "dots")))


def test_all_faulty_columns_are_named_with_a_selector_that_works(dakm, table):
    faulty = table.astype({"age": object, "pressure": object})
    faulty.loc[7, "age"], faulty.loc[9, "pressure"] = "<18", "high"
    faulty.to_csv("bad.csv", index=False)
    said = dakm.refuses("build s --features bad.csv --labels bad.csv:state")
    assert "'<18'" in said
    assert "'high'" in said
    assert "bad.csv:2,4..5 " in said
    dakm("build s --features bad.csv:2,4..5 --labels bad.csv:state")


def test_a_target_keeps_its_name_and_its_intervals_are_scored(dakm, table):
    dakm("build s --features table.csv:age --targets table.csv:pressure --hold-out")
    dakm("train s -o m.dakm")
    [scores], found = dakm.json("evaluate m.dakm s")["targets"], dakm.predict("m.dakm s")
    observed = table["pressure"][Store("s").split("default").test].to_numpy()
    assert scores["name"] == "pressure"
    assert scores["coverage"] == pytest.approx(np.mean((found["lower"] <= observed) & (observed <= found["upper"])))


def test_a_sample_with_half_its_targets_is_named_by_its_id(dakm, table):
    table.assign(age=table["age"].mask(table.index == 4)).to_csv("gap.csv", index=False)
    said = dakm.refuses("build s --features gap.csv:smoker --targets gap.csv:age,pressure")
    assert f"Sample '{table['Patient No'][4]}' lacks the target 'age'" in said
