import csv
import json

import pyarrow.parquet as pq
import pytest

from tests.jobs.command_line import QUICK, musigain


@pytest.fixture(scope="module")
def command(catalogue, tmp_path_factory):
    out = tmp_path_factory.mktemp("compare")
    against = (
        word
        for name in ("untrained", "trees", "gin (paper features)", "no memory")
        for word in ("--against", name)
    )
    command = (
        "compare",
        catalogue,
        "--target",
        "song",
        "--target",
        "album",
        *against,
        *QUICK,
        "--out",
        out,
    )
    return command, musigain(*command, "--seeds", 2), out


def test_the_table_holds_means_and_spreads_over_seeds(command):
    _, result, out = command
    results = pq.read_table(out / "results.parquet").to_pylist()
    summary = list(csv.DictReader((out / "summary.csv").open(encoding="utf-8-sig")))
    assert len(results) == 2 * len(summary) == 11 * 2 * 2 * 2
    for row in summary:
        first, second = (
            r["spearman"]
            for r in results
            if all(r[k] == row[k] for k in ("name", "type", "targets"))
        )
        assert float(row["spearman_mean"]) == pytest.approx((first + second) / 2)
        assert float(row["spearman_stddev"]) == pytest.approx(abs(first - second) / 2**0.5)
        assert row["name"] in result.stdout
    assert len(results[0]["cosine_by_layer"]) == 6
    assert all(
        b"<svg" in (out / name).read_bytes()
        for name in ("accuracy.svg", "cosine.svg", "rank-error.svg")
    )


def test_musigains_row_is_that_of_a_run(command, catalogue, tmp_path):
    musigain(
        "run",
        catalogue,
        "--target",
        "song",
        "--target",
        "album",
        *QUICK,
        "--seed",
        1,
        "--out",
        tmp_path,
    )
    run = json.loads((tmp_path / "metrics.json").read_text())["accuracy"]["song"]["unseen"][
        "rankers"
    ]
    rows = pq.read_table(
        command[2] / "results.parquet",
        filters=[("seed", "=", 1), ("type", "=", "song"), ("targets", "=", "unseen")],
    )
    for row in rows.to_pylist():
        if row["name"] in run:
            assert row["spearman"] == pytest.approx(run[row["name"]]["spearman"])
    assert rows["name"][0].as_py() == "MUSIGAIN"


def test_finished_trials_are_not_run_again(command):
    arguments = command[0]
    assert "up to date" in musigain(*arguments, "--seeds", 2).stderr
    assert "--overwrite" in musigain(*arguments, "--seeds", 3, status=2).stderr
    assert "Did you mean 'graphsage'?" in musigain(*arguments, "--against", "sage", status=2).stderr
    assert "Trials: 4 of 33 needed" in musigain(*arguments, "--seeds", 3, "--overwrite").stderr
