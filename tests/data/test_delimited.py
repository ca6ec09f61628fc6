import pytest

from pwcmoe import PwcmoeError

ROWS = [("hello, you", "2"), ("where is it", "2.10"), ("lost it", "1")]
NUMBERS = {"text_column": "2", "label_column": "1"}


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("header", ["", "intent{0}text\n", "sep={0}\n"])
def test_columns_are_given_by_number(saved, pairs, queries, separator, header):
    rows = "".join(f'{label}{{0}}"{text}"\n' for text, label in ROWS)
    path = saved("a.csv", (header + rows).format(separator))
    assert pairs(path, **NUMBERS) == ROWS
    assert queries(path, text_column="2") == [text for text, _ in ROWS]


def test_a_header_that_is_a_number_wins(saved, pairs):
    path = saved("a.csv", "2,1\nhello,greet\n")
    assert pairs(path, **NUMBERS) == [("hello", "greet")]
    assert pairs(saved("b.csv", "text,said\nhi,greet\n"), label_column="2") == [("hi", "greet")]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({}, "no header, give its columns by number"),
        ({"text_column": "3", "label_column": "1"}, "no column 3; its last is 2"),
        ({"text_column": "0", "label_column": "1"}, "numbered from 1"),
        ({"text_column": "1", "label_column": "1"}, "both column 1"),
    ],
)
def test_a_table_with_no_header_needs_the_right_numbers(saved, pairs, form, cause):
    with pytest.raises(PwcmoeError, match=cause):
        pairs(saved("a.csv", "greet,hello\ncard,where is it\n"), **form)


@pytest.mark.parametrize("word", ["Message", "Text"])
def test_queries_are_not_dropped_unseen_as_a_title(saved, queries, caplog, word):
    lines = ["top up 1,500", "my pin", word, "close it"]
    path = saved("a.csv", "\n".join(lines))
    assert queries(path, text_column="1") == lines
    assert not caplog.messages
    if word == "Message":
        with pytest.raises(PwcmoeError, match="row 3: this could be the header or a query"):
            queries(path)
    assert queries(path, text_column=word) == ["close it"]
    assert "row 3 was taken for the header" in caplog.text


def test_one_column_is_read_as_typed(saved, queries):
    path = saved("a.csv", 'text\npay 3,400,  now\n"a, b\nc"\n"Hi", she said\n')
    assert queries(path) == ["pay 3,400,  now", "a, b\nc", '"Hi", she said']


@pytest.mark.parametrize("last", ['a 7"', "no more"])
def test_a_stray_quote_joins_no_rows_of_a_tsv(saved, pairs, last):
    rows = [('"Held', "a"), ("why", "b"), (last, "c"), ("end", "d")]
    assert pairs(saved("a.tsv", "\n".join(map("\t".join, [("text", "label"), *rows])))) == rows


def test_a_comma_that_moves_the_label_is_refused(saved, pairs):
    with pytest.raises(PwcmoeError, match="row 3: 4 cells under 3 columns"):
        pairs(saved("a.csv", "text,label,by\nfine,a,\nWell, thanks,b,\n"))


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("text,label,by\nWell, thanks,b\n", "row 2: a ',' may have cut"),
        ("text,label,by\npay 1,200 now,b,\n", "row 2: a ',' may have cut"),
        ('text,label\n"Held,a\na 7",b\n', "row 2: a quote joins"),
        ("text,label\nhi,card\nho,fee\nhe,Card.\n", "rows 2 and 4: the labels differ only"),
        ("text,label\nhi,café\nho,cafe\u0301\n", "rows 2 and 3: the labels differ only"),
        ("text,label\ncard,my card\ncard,lost it\n", "swapped"),
        ('text,label\n"Hello,\nthanks",a\n"pay 1,200\nnow",b\n', None),
        ("text, label, by\nhello, greet, Ann\n", None),
    ],
)
def test_a_row_that_may_be_misread_gets_a_warning(saved, pairs, caplog, content, doubt):
    pairs(saved("a.csv", content))
    assert [doubt in message for message in caplog.messages] == [True] * bool(doubt)


def test_numbered_labels_take_the_names_beside_them(saved, pairs):
    for path in (
        saved("a.csv", "text,label,label_name\nhi,0,greet\n"),
        saved("a.jsonl", '{"text": "hi", "label": 0, "label_text": "greet"}'),
    ):
        assert pairs(path) == [("hi", "greet")]
        assert pairs(path, label_column="label") == [("hi", "0")]
    assert pairs(saved("b.csv", "text,label,label_text\nhi,greet,A greeting\n")) == [
        ("hi", "greet")
    ]
