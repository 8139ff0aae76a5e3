import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a scratch file, with line ends untouched."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
