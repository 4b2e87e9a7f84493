"""Read a report without a browser, and use one alike in every browser."""

import base64
import gzip
import html
import json
import re

import polars as pl

AWKWARD = [
    "</script><img src=x>",
    "<!--<script>{{ 7 * 7 }}",
    "W" * 200,
    "الكسور العشرية (1)",
    '\u202eesrever "quoted" \\ & \x07bell',
]


def words(path):
    """The text that a page opens with."""
    main = re.search(r"<main.*</main>", path.read_text("utf-8"), re.DOTALL)[0]
    main = main.replace("</li>", " ")
    text = html.unescape(re.sub(r"<[^>]*>|[\u2068\u2069]", "", main))
    return " ".join(text.split())


def printed(page):
    """The text on paper. Firefox cannot be told to act as a printer, so the styles are swapped."""
    page.evaluate("""() => {
        dispatchEvent(new Event("beforeprint"));
        for (const { media } of [...document.styleSheets].flatMap((s) => [...s.cssRules])) {
            if (media) media.mediaText = media.mediaText === "print" ? "all" : "not all";
        }
    }""")
    page.set_viewport_size({"width": 690, "height": 1000})
    return page.inner_text("main")


def go_back(page):
    """The browser's Back. In Firefox, `page.go_back` would wait for a page to load."""
    page.evaluate("history.back()")


def data(path):
    return json.loads(re.search(r'json">(.*?)</script>', path.read_text("utf-8"))[1])


def unpack(packed):
    return pl.DataFrame(json.loads(gzip.decompress(base64.b64decode(packed))), strict=False)


def shelved(shelf):
    return pl.concat(map(unpack, shelf["chunks"]), how="diagonal_relaxed")
