from tests.jobs.command_line import musigain


def test_generate_does_not_replace_another_catalogue(catalogue):
    assert "--overwrite" in musigain("generate", "pop", "--out", catalogue, status=2).stderr
