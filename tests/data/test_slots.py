import json

import pytest

from pwcmoe.data.columns import Entity
from pwcmoe.data.datasets import load_examples


def entities(path, content):
    path.write_text(content, "utf-8")
    return [example.entities for example in load_examples(path, "train")]


def test_a_column_of_spans_counts_characters_of_the_text_as_it_is_in_the_file(tmp_path, caplog):
    rows = 'text,label,slots\n"  päy Zoë 5",a,6:9:payee 10:11:amount\nhello,b,\nwho knows,b,?\n'
    found = entities(tmp_path / "rows.csv", rows)
    assert found == [(Entity(4, 7, "payee"), Entity(8, 9, "amount")), (), None]
    assert not caplog.text


@pytest.mark.parametrize("written", ["4:99:payee", "4:4:payee", "payee=Zoe", "3"])
def test_slots_that_are_no_spans_cost_the_row_only_its_slots(tmp_path, caplog, written):
    found = entities(tmp_path / "rows.csv", f"text,label,slots\nhi,b,\npay Zoe,a,{written}\n")
    assert found == [(), None]
    assert "row 3: no slots are learned" in caplog.text


def test_another_tool_s_slots_are_passed_over(tmp_path):
    rows = [{"text": "pay Zoe", "label": "a", "slots": x} for x in ({"to": "Zoe"}, "4:7:to", None)]
    found = entities(tmp_path / "rows.jsonl", "\n".join(map(json.dumps, rows)))
    assert found == [None, (Entity(4, 7, "to"),), ()]
