"""Rewrite the manual's printed output and its pictures from a run of its own examples.

Run ``python -m examples.refresh_docs`` in a clone, naming any pages to refresh only those.
Each PNG file that an example saves, and that its page shows, is made smaller and put in docs/.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from examples.pages import PAGES, ROOT, run_page

WIDEST, COLOURS = 1400, 64


def shrink(source, destination):
    picture = Image.open(source).convert("RGB")
    picture.thumbnail((WIDEST, picture.height))
    # An octree keeps the rare colours of thin lines and legends, which a median cut loses.
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(destination, optimize=True)


def refresh(page):
    with TemporaryDirectory() as folder:
        text = run_page(page, Path(folder))
        page.write_text(text, "utf-8")
        for picture in Path(folder).glob("*.png"):
            if f"]({picture.name})" in text:
                shrink(picture, ROOT / "docs" / picture.name)


if __name__ == "__main__":
    named = {page.name: page for page in PAGES}
    for name in sys.argv[1:] or named:
        print(name)
        refresh(named[Path(name).name])
