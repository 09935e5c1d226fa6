"""The examples in the README and the manual run as they stand."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from dakm.cli import app, main
from tests.oracles import views

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["dakm"]]


def flowers():
    """The store that the pages on sweeps and formats speak of."""
    X, y = views(0, 60, 5)
    np.savez("views.npz", **dict(zip(["colour", "hsv", "hog", "sift", "lab"], X, strict=True)))
    np.save("labels.npy", y)
    Path("splits.csv").write_text("\n".join(["one", *["train"] * 40, *["test"] * 20]))
    assert main(shlex.split("build flowers.zarr --features views.npz --labels labels.npy --splits splits.csv")) == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    flowers()
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "toml" and "flowers.zarr" in text:
            Path("sweep.toml").write_text(text)
        elif page.stem in ("tutorial", "sweeps"):
            assert [main(words) for words in commands(text)] == [0] * len(commands(text))
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for words in (words for language, text in blocks(page) if language == "sh" for words in commands(text)):
        assert app.parse_args(words, exit_on_error=False)[0].__name__ == words[0].replace("-", "_")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
