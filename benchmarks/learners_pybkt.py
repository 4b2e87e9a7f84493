"""Run pyBKT for the learner benchmarks. It needs its own environment, so this is also its script.

pip install pyBKT==1.4.3 'scikit-learn<1.8' setuptools wheel
pip install --force-reinstall --no-deps --no-binary pybkt --no-build-isolation pyBKT==1.4.3
"""

import json
import subprocess
import sys
import time
from pathlib import Path

DATA_SETS = ("assistments09", "statics")


def split_paths(data: Path, name: str) -> list[Path]:
    """The training and test files of a data set."""
    return [data / "learners" / f"{name}_{part}.csv" for part in ("train", "test")]


def run(interpreter: str, job: str, *paths: Path) -> dict:
    """Do one of JOBS in pyBKT's environment."""
    command = [interpreter, __file__, job, *map(str, paths)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _read(path):
    import pandas as pd

    log = pd.read_csv(path, sep="\t")
    # pyBKT takes skill names as patterns, so none may begin another.
    return log.assign(skill_name="s" + log["skill_id"].astype(str) + "_", order_id=log.index)


def _fit(train, **options):
    from pyBKT.fit import E_step  # noqa: F401  (only the C++ build has it)
    from pyBKT.models import Model

    model = Model(seed=0, parallel=False)
    model.fit(data=train, **options)
    return model


def _predict(train, test):
    """Each test row's chance of a right answer and of mastery, before its answer."""
    train, test, results = _read(train), _read(test), {}
    for name, forgets in (("pyBKT", False), ("pyBKT with forgetting", True)):
        predicted = _fit(train, forgets=forgets).predict(data=test.copy()).sort_values("order_id")
        columns = {"p_correct": "correct_predictions", "p_known": "state_predictions"}
        results[name] = {ours: predicted[theirs].tolist() for ours, theirs in columns.items()}
    return results


def _time(train, test):
    """Least CPU seconds to fit and predict, and for one live update."""
    from pyBKT.models import Roster

    train, test, batch, live = _read(train), _read(test), [], []
    for _ in range(3):
        start = time.process_time()
        (model := _fit(train)).predict(data=test)
        batch.append(time.process_time() - start)
    known = test[test["skill_name"].isin(train["skill_name"])].head(20_000)
    rows = list(
        zip(*(known[c].tolist() for c in ("skill_name", "user_id", "correct")), strict=True)
    )
    for _ in range(3):
        roster = Roster(
            *(known[c].unique().tolist() for c in ("user_id", "skill_name")), model=model
        )
        start = time.process_time()
        for row in rows:
            roster.update_state(*row)
        live.append((time.process_time() - start) / len(rows))
    return {"batch": min(batch), "live": min(live)}


def _script(log):
    """What a user would run in place of the command line: read, fit, and write mastery."""
    log = _read(log)
    states = _fit(log).predict(data=log).groupby(["user_id", "skill_name"])["state_predictions"]
    return {"characters": len(states.last().to_csv())}


JOBS = {"predict": _predict, "time": _time, "script": _script}

if __name__ == "__main__":
    print(json.dumps(JOBS[sys.argv[1]](*sys.argv[2:])))
