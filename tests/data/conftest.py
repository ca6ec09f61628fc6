import pytest

from pwcmoe import FileFormat
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.records import read_records


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def pairs():
    """The texts and labels that training would get."""
    return lambda path, **form: [
        (e.text, e.label) for e in load_examples(path, "train", FileFormat(**form))
    ]


@pytest.fixture
def queries():
    """What `--input` would get: each row's text, or its problem."""
    return lambda path, **form: [
        r.problem or r.fields[0] for r in read_records(path, FileFormat(**form), labelled=False)
    ]
