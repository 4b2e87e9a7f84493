"""Draw the docs' pictures of the example. Run as ``python examples/draw_clinics.py`` in a clone."""

import polars as pl

import driftband as db

if __name__ == "__main__":
    days = pl.read_csv("examples/clinics.csv", try_parse_dates=True)
    for name, limit in (("clinics", None), ("alert", 0.25)):
        history = db.track(
            days,
            positives="positives",
            count="tests",
            by="clinic",
            time="date",
            above=limit,
            history=True,
        )
        db.plot(history).save(f"docs/{name}.png")
