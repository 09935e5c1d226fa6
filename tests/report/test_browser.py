import base64
import html
import json
import os
import re
import shutil
import subprocess
import warnings
from xml.etree import ElementTree

import pytest

from dakm.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# A report runs no script, so another page holds the reports in frames and says what they became.
OBSERVER = """<script>
onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    text: page.body.textContent,
    tags: [...page.querySelectorAll("*")].map(element => element.localName),
    addresses: [...page.querySelectorAll("[src], [href]")].map(at => at.getAttribute(at.src ? "src" : "href")),
    widths: [...page.images].map(image => image.naturalWidth),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  }));
  document.body.textContent = JSON.stringify(seen);
};
</script>"""


def drawn_text(page):
    images = [base64.b64decode(one.partition(",")[2]) for one in page["addresses"] if one.startswith("data:image/svg")]
    return {(node.text or "").strip() for svg in images for node in ElementTree.fromstring(svg).findall(".//{*}text")}


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_reports_in_a_browser(awkward, many_classes, sweep_folder, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        for at, source in enumerate([awkward, many_classes, sweep_folder]):
            write_report(source, tmp_path / f"{at}.html")
    frames = "".join(f'<iframe src="{at}.html" width="900"></iframe>' for at in range(3))
    (observer := tmp_path / "observer.html").write_text(f"<!DOCTYPE html>{OBSERVER}<body>{frames}")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", observer.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
    pages = names, classes, sweep = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))

    for page, pictures in zip(pages, [6, 5, 1], strict=True):
        assert "script" not in page["tags"]
        assert all(address.startswith(("data:", "#")) for address in page["addresses"])
        assert [width > 200 for width in page["widths"]] == [True] * pictures
        assert page["overflow"] == 0
    assert all(name in names["text"] for name in [*awkward.classes_, *awkward.kernel_names_, "flatconstant"])
    expected = {"$x^$", "_under", '<img src="x">', "$\\second$", "$a_$b$", "猫 и?", "<script>docume…le=1</script>"}
    assert expected <= drawn_text(names)
    assert {str(name) for name in range(102)} <= drawn_text(classes)
    assert "<script>" in sweep["text"]
    assert any("<script>" in text for text in drawn_text(sweep))
