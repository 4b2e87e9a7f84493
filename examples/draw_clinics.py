"""Draw the README's picture. Run as ``python examples/draw_clinics.py`` in a clone."""

import polars as pl

import driftband as db

if __name__ == "__main__":
    log = pl.read_csv("examples/clinics.csv", try_parse_dates=True)
    history = db.track(
        log,
        signal="positive",
        by="clinic",
        time="date",
        count="tests",
        guess=0.03,
        slip=0.1,
        drift=db.Drift(0.002, per="1d"),
        history=True,
    )
    db.plot(history, truth=log).save("docs/clinics.png")
