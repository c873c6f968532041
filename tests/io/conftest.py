import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes exactly as given, and return the path."""

    def save(contents, name="log.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode(encoding) if isinstance(contents, str) else contents)
        return path

    return save


@pytest.fixture
def log(write):
    """A CSV file of rows, under the header ``user,time,state`` or another."""
    return lambda *rows, header="user,time,state": write("\n".join([header, *rows, ""]))
