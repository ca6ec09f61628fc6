"""A log as a team really has it, and its corrections."""

import json

import pytest

from pwcmoe import FileFormat, PwcmoeError
from pwcmoe.data import logs
from pwcmoe.training.traffic import read_traffic

TEXTS = ("where is my order, please", "café closed?")


def log_of(path, **form):
    return read_traffic(path, None, FileFormat(**form)).log


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.txt", "where is my order, please\n\n café closed? \ncafé closed?\n"),
        ("log.csv", 'at,query,intent\n1,"where is my order, please",a\n2,café closed?,\n3,,b\n'),
        ("log.tsv", "message\ttopic\ttag\nwhere is my order, please\ta\tb\ncafé closed?\tc\td\n"),
        ("log.jsonl", "\n".join(json.dumps({"text": t, "tags": ["a", "b"]}) for t in TEXTS)),
    ],
)
@pytest.mark.parametrize("form", [{}, {"text_column": "body"}, {"text_column": "2"}])
def test_a_log_gives_its_distinct_texts_whatever_was_named_for_the_rows(saved, name, content, form):
    assert log_of(saved(name, content), label_column="kind", **form) == TEXTS


@pytest.mark.parametrize("name", ["log.csv", "log.txt"])
def test_a_named_column_and_encoding_are_honoured(saved, name):
    path = saved(name, "text;body\nsubject;žába\n".encode("cp1250"))
    assert log_of(path, text_column="body", encoding="cp1250") == ("žába",)


def test_what_is_skipped_takes_one_line_that_quotes_nothing(saved, caplog):
    lines = [json.dumps({"text": t}) for t in ("pay", "pay", "?!", "secret " * 2000, "pay")]
    path = saved("log.jsonl", "\n".join([*lines, '{"text": "secret']))
    assert logs.read_log(path, FileFormat()) == [logs.Logged("pay", row=1, count=3)]
    (line,) = caplog.messages
    assert "2 repeated, 1 with no words, 1 over 10,000 characters, 1 unreadable (row 6" in line
    assert "secret" not in line.removeprefix(str(path))


@pytest.mark.parametrize("content", ["", "\ufeff\r\n", "[]", "text,label\n"])
def test_an_empty_log_is_harmless(saved, content):
    assert log_of(saved("log.csv", content)) == ()


def test_a_log_with_no_text_column_is_refused(saved):
    with pytest.raises(PwcmoeError, match=r"row 1: no text column .* --text-column"):
        log_of(saved("log.jsonl", '{"body": "a"}\n{"body": "b"}'))


def test_a_log_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_ROWS", 3)
    assert log_of(saved("log.txt", "a\n" * 3)) == ("a",)
    with pytest.raises(PwcmoeError, match="over 3 rows"):
        log_of(saved("log.txt", "a\n" * 4))


def test_corrections_may_repeat_but_not_contradict_each_other(saved):
    rows = "text,label\nLost it,lost\npay,new\nlost  it,lost\n"
    found = read_traffic(None, saved("c.csv", rows), FileFormat()).corrections
    assert [(e.text, e.label) for e in found] == [("Lost it", "lost"), ("pay", "new")]
    with pytest.raises(PwcmoeError, match="rows 3 and 5: one text has two labels, 'new' and 'old'"):
        read_traffic(None, saved("c.csv", f"{rows}PAY,old\n"), FileFormat())
