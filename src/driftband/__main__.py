"""Run the command line as ``python -m driftband``."""

from driftband.cli import run

if __name__ == "__main__":
    run()
