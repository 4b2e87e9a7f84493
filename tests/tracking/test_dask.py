import os
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import driftband as db
from driftband.cli import main
from driftband.tables.frames import to_polars

pytestmark = pytest.mark.xdist_group("cluster")
DRIFT = db.Drift(1e-3)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def log():
    log = db.simulate(300, streams=40, visit_rate=0.7, channel=db.Channel.direct(["a", "b", "c"]))
    return log.select("signal", "time", key="k" + pl.col("stream").cast(pl.String))


def spread(log, partitions=5):
    return dd.from_pandas(log.to_pandas(), npartitions=partitions)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "key"},
        {"by": "key", "history": True, "drift": DRIFT},
        {"by": "key", "time": "time", "look_back": True, "drift": DRIFT},
        {"time": "time"},
    ],
)
def test_a_cluster_gives_the_rows_of_one_process_in_their_order(client, log, options):
    log = log.sample(fraction=1, shuffle=True, seed=0)
    result = db.track(spread(log), signal="signal", **options)
    assert isinstance(result, dd.DataFrame)
    assert_frame_equal(
        to_polars(result.compute()), db.track(log, "signal", **options), check_exact=True
    )


def test_labels_and_skipped_rows_are_gathered_from_all_partitions(client):
    log = pl.DataFrame({"key": [1, 2] * 4, "signal": ["x"] * 4 + [None, None, "y", "z"]})
    with pytest.warns(db.SkippedRowsWarning) as caught:
        result = db.track(spread(log, 4), signal="signal", by="key").compute()
    assert [warning.message.counts for warning in caught] == [{"no signal": 2}]
    assert result["action"].tolist() == ["x", "y", "z"] * 2


def test_one_partition_settles_the_date_order_for_all(client):
    log = pl.DataFrame(
        {"day": ["01/02/2024", "02/02/2024", "13/02/2024", "01/03/2024"], "signal": [0, 1, 1, 0]}
    )
    result = db.track(spread(log, 2), signal="signal", time="day", history=True).compute()
    assert result["day"].dt.month.tolist() == [2, 2, 2, 3]


def test_a_bad_row_is_placed(client):
    log = pl.DataFrame({"signal": [0, 1, 0, 7]})
    with pytest.raises(db.DriftbandError, match="Partition 1, row 1: 7"):
        db.track(spread(log, 2), signal="signal", guess=0.1, slip=0.1)


def test_the_command_takes_a_scheduler(client, log, tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("a.csv", "b.parquet")]
    log.head(4000).write_csv(files[0])
    log.slice(4000).write_parquet(files[1])
    command = ["track", *files, "--signal", "signal", "--by", "key", "--time", "time", "--history"]
    remote = ["--scheduler", client.scheduler.address]
    main([*command, "--out", str(tmp_path / "one.csv")])
    main([*command, *remote, "--out", str(tmp_path / "many.csv")])
    assert (tmp_path / "one.csv").read_text() == (tmp_path / "many.csv").read_text()
    with pytest.raises(SystemExit):
        main([*command, *remote, "--action", "a", "--action", "b"])
    assert f"a.csv, line {(log['signal'] == 'c').arg_max() + 2}: 'c'" in capsys.readouterr().err


def test_a_worker_killed_mid_run_changes_nothing(client, log):
    def slowly(part):
        time.sleep(0.2)
        return part

    options = {"signal": "signal", "by": "key", "history": True, "drift": DRIFT}
    table = spread(log, 12).map_partitions(slowly, meta=log.clear().to_pandas())
    future = client.compute(db.track(table, **options))
    victim = client.cluster.workers[0]
    while not client.has_what().get(victim.worker_address):
        time.sleep(0.02)
    assert not future.done()
    pid = victim.pid
    psutil.Process(pid).kill()
    assert_frame_equal(to_polars(future.result()), db.track(log, **options), check_exact=True)
    assert pid not in client.run(os.getpid).values()


def test_running_totals_and_a_time_to_read_at_span_partitions():
    days = pd.DataFrame({"key": [*"ab" * 30, "late"], "day": np.arange(61) // 2})
    days = days.assign(k=3 * days["day"] + 3, n=40 * days["day"] + 40)
    options = {"positives": "k", "count": "n", "by": "key", "time": "day", "cumulative": True}
    with pytest.warns(db.SkippedRowsWarning) as caught:
        found = db.track(dd.from_pandas(days, npartitions=3), **options, at=25)
    assert caught[0].message.counts == {"later than at": 9}
    assert found.compute()[["key", "visits"]].to_numpy().tolist() == [["a", 1040], ["b", 1040]]
