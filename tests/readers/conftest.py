import pytest

from musigain import read_graph


@pytest.fixture
def read(tmp_path):
    def read(content, name="edges.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_graph(tmp_path / name, **options)

    return read
