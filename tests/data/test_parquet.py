import json

import pyarrow
import pyarrow.parquet
import pytest

from pwcmoe import PwcmoeError

CLASSES = {"_type": "ClassLabel", "names": ["greet", "card"]}


@pytest.fixture
def parquet(tmp_path):
    def save(columns, feature=None):
        info = json.dumps({"info": {"features": {"label": feature}}})
        table = pyarrow.table(columns, metadata={"huggingface": info} if feature else None)
        pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=1)
        return tmp_path / "a.parquet"

    return save


@pytest.mark.parametrize(
    ("labels", "feature"),
    [
        ({"label": ["card", "greet"]}, None),
        ({"label": [b"card", b"greet"]}, None),
        ({"label": [1, 0]}, CLASSES),
        ({"label": [[1], [0]]}, {"_type": "List", "feature": CLASSES}),
        ({"label": [1, 0], "label_text": ["card", "greet"]}, None),
    ],
)
def test_labels_are_read_by_name(parquet, pairs, queries, labels, feature):
    path = parquet({"id": [1, 2], "text": ["lost", "hi"], **labels}, feature)
    assert pairs(path) == [("lost", "card"), ("hi", "greet")]
    assert queries(path) == queries(path, text_column="2") == ["lost", "hi"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"label": [-1]}, "row 1: a text with no label"),
        ({"label": [[0, 1]]}, "row 1: the row has several labels"),
        ({"other": [0]}, "no label column"),
    ],
)
def test_a_refusal_names_the_cause(parquet, pairs, columns, cause):
    with pytest.raises(PwcmoeError, match=cause):
        pairs(parquet({"text": ["hi"], **columns}, CLASSES))
