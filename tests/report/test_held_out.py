import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from dakm import InputError
from dakm.report import plot_importance, write_report

TABLE = pd.DataFrame(
    [("a", None, 0.5, 0.1), ("<b>", None, 0.7, 0.2), ("a", "$x", 0.3, 0.1), ("<b>", "$x", 0.3, 0.1), ("a", "y", 0, 0)],
    columns=["view", "feature", "importance", "error"],
)


def test_bars_are_the_views_or_else_the_columns():
    assert [bar.get_width() for bar in plot_importance(TABLE, Figure()).patches] == [0.5, 0.7]
    ax = plot_importance(TABLE[2:], Figure())
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$x", "y"]
    with pytest.raises(InputError, match="dakm.explain"):
        plot_importance(np.ones(3))


def test_a_page_shows_given_importance_as_text(awkward, tmp_path):
    write_report(awkward, tmp_path / "report.html", importance=TABLE)
    assert "<td>$x</td><td>a, &lt;b&gt;</td>" in (tmp_path / "report.html").read_text()
