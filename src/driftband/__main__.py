"""Run the command line as ``python -m driftband``."""

from driftband.cli import main

if __name__ == "__main__":
    main()
