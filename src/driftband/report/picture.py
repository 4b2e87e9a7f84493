"""A finished chart: shown in a notebook, or saved, with no network."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import vl_convert

from driftband.report import page
from driftband.tables.atomic import atomic
from driftband.tables.writing import check_destination

_EXTENSIONS = (".png", ".svg", ".pdf", ".html")


@dataclass(frozen=True, repr=False)
class Picture:
    """A chart. As the last value of a notebook's cell, it shows itself.

    Attributes
    ----------
    spec
        The chart in Vega-Lite, data included. ``altair.Chart.from_dict`` takes it for restyling.
    description
        What it shows, in words.
    """

    spec: dict[str, Any]
    description: str = "A chart"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write PNG, SVG, PDF or self-contained HTML, by the path's extension."""
        check_destination(path, extensions=_EXTENSIONS)
        content = self._as(Path(path).suffix.lower())
        with atomic(path) as temporary:
            temporary.write_bytes(content)

    def _as(self, extension: str) -> bytes:
        offline: dict[str, Any] = {"allowed_base_urls": []}
        if extension == ".png":
            return vl_convert.vegalite_to_png(self.spec, scale=2, **offline)
        if extension == ".pdf":
            return vl_convert.vegalite_to_pdf(self.spec, **offline)
        if extension == ".svg":
            return vl_convert.vegalite_to_svg(self.spec, **offline).encode()
        return page.render("picture", title=self.description, data={"spec": self.spec}).encode()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = self._as(".png")
        # It is drawn at twice its size, for sharp screens. Bytes 16 to 20 hold its width.
        return image, {"width": int.from_bytes(image[16:20]) // 2}

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"
