from tests.jobs.command_line import musigain


def test_label_keeps_what_is_there_and_extends_its_sample(catalogue, tmp_path):
    command = "label", catalogue, "--out", tmp_path / "labels.parquet", "--sources"
    musigain(*command, 256)
    assert "up to date" in musigain(*command, 256).stderr
    assert "--overwrite" in musigain(*command, 512, status=2).stderr
    assert musigain(*command, 512, "--overwrite").stderr.count("Sampled labels: already done") == 1
    musigain(*command, "all", "--overwrite")
    assert [path.name for path in tmp_path.iterdir()] == ["labels.parquet"]


def test_a_type_of_leaves_is_said_to_hold_nothing_together(tmp_path):
    (tmp_path / "t.csv").write_text("song,album\n" + "".join(f"{n % 3},{n}\n" for n in range(9)))
    table = "table.nodes={song: {id: song}, album: {id: album}}"
    result = musigain("label", tmp_path / "t.csv", "--set", table, "--out", tmp_path / "l.parquet")
    assert "'album' hold nothing together" in result.stderr
    assert "'song' hold" not in result.stderr


def test_a_graph_that_will_not_fit_is_refused_with_the_estimate(catalogue, tmp_path, monkeypatch):
    monkeypatch.setattr("musigain_jobs.pipeline.stages.machine_memory", lambda: 1000)
    command = "label", catalogue, "--out", tmp_path / "labels.parquet"
    assert "needs about 0.000" in musigain(*command, status=2).stderr
    musigain(*command, "--set", "cluster.check_memory=false")
