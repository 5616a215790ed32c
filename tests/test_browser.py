"""Opens the report in Chromium, at desktop and phone width."""

import html
import json
import os
import re

import pytest

from support import ROOT, execute, mapbench

# The report allows no script, so a page around it does the looking.
FRAME = """<!DOCTYPE html><iframe src="report.html" width="{width}" height="800"></iframe><script>
onload = () => {{
  const page = frames[0].document, root = page.documentElement;
  page.querySelectorAll("details").forEach(folded => folded.open = true);
  document.body.textContent = JSON.stringify({{
    overflow: root.scrollWidth - root.clientWidth,
    widths: [...page.images].map(image => image.naturalWidth && image.width),
    lead: page.querySelector(".lead").textContent,
  }});
}};
</script>"""


@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_fits_and_its_charts_draw(width, tmp_path):
    mapbench("render", ROOT / "results/baseline.json", "-o", tmp_path)
    (tmp_path / "frame.html").write_text(FRAME.format(width=width))
    dom = execute("chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-sync",
                  "--disable-background-networking", "--disable-component-update", "--disable-quic",
                  "--allow-file-access-from-files", f"--user-data-dir={tmp_path}/profile",
                  *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom",
                  (tmp_path / "frame.html").as_uri()).out
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    assert seen["overflow"] == 0 and "wins" in seen["lead"]
    assert len(seen["widths"]) > 20 and min(seen["widths"]) >= 300
