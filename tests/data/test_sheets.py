"""The sheet from `review` goes back into `train`, alone or beside other files."""

import csv
import io

import openpyxl
import pytest

from pwcmoe import FileFormat, PwcmoeError
from pwcmoe.data.datasets import load_corrections
from pwcmoe.data.sheets import write_sheet

TEXTS = ["=1+1 fee", "+44 rang", "-5 on it", "@you help", "'=typed", "'tis", 'a;b "c",\nd é']
LABELS = ["-a", "b", "b", "b", "b", "b", "b"]
FIRST = "text,label\nlost it,lost\npay,pay\n"


def filled():
    rows = [[text, "", label] for text, label in zip([*TEXTS, "left"], [*LABELS, "b"], strict=True)]
    written = write_sheet(["text", "label", "suggestion"], rows).decode("utf-8-sig")
    header, *cells = csv.reader(io.StringIO(written))
    return [header, *([text, guess, guess] for text, _, guess in cells[:-1]), cells[-1]]


def save(path, rows, delimiter=",", encoding="utf-8"):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([cell or None for cell in row])
        book.save(path)
    else:
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def test_no_cell_starts_a_formula():
    assert not any(cell.startswith(tuple("=+-@")) for row in filled() for cell in row)


@pytest.mark.parametrize(
    ("name", "how"),
    [("a.csv", ()), ("a.csv", (";", "cp1252")), ("a.txt", ("\t", "utf-16")), ("a.xlsx", ())],
)
def test_a_partly_filled_sheet_comes_back_unchanged(tmp_path, pairs, caplog, name, how):
    path, expected = save(tmp_path / name, filled(), *how), list(zip(TEXTS, LABELS, strict=True))
    assert pairs(path) == expected
    assert "left with no label, and are skipped: 1" in caplog.text
    assert [(e.text, e.label) for e in load_corrections(path, FileFormat())] == expected


def test_only_a_sheet_may_have_rows_with_no_label(tmp_path, pairs):
    rows = [row[:2] for row in filled()]
    assert len(pairs(save(tmp_path / "to_label (2).csv", rows))) == len(TEXTS)
    with pytest.raises(PwcmoeError, match="a text with no label"):
        pairs(save(tmp_path / "rows.csv", rows))


def test_a_suggestion_is_never_a_label(saved, pairs):
    sheet = saved("s.csv", "text,label,suggestion\nhello,,greet\n")
    with pytest.raises(PwcmoeError, match="has no labelled rows"):
        pairs(sheet)
    assert pairs([saved("rows.csv", FIRST), sheet]) == [("lost it", "lost"), ("pay", "pay")]


def test_a_folder_gives_its_files_and_a_sheet_puts_a_label_right(saved, pairs, tmp_path):
    sheet = saved("a.csv", "text,label,suggestion\nPay,bill,x\n")
    first, _ = saved("b.csv", FIRST), saved("~$b.xlsx", "a lock")
    assert pairs(tmp_path) == [("Pay", "bill"), ("lost it", "lost"), ("pay", "bill")]
    assert pairs([sheet, first, tmp_path]) == pairs(tmp_path)
    saved("test.csv", FIRST)
    with pytest.raises(PwcmoeError, match=r"test\.csv, which may be for testing"):
        pairs(tmp_path)


@pytest.mark.parametrize(
    ("header", "text", "label"), [("kind,body\n", "body", "kind"), ("", "2", "1")]
)
def test_the_columns_of_the_first_file_need_not_be_the_sheets(saved, pairs, header, text, label):
    files = [saved("a.csv", f"{header}lost,lost it\n"), saved("b.csv", "text,label\nhi,greet\n")]
    found = pairs(files, text_column=text, label_column=label)
    assert found == [("lost it", "lost"), ("hi", "greet")]
    with pytest.raises(PwcmoeError, match="no column is named 'bdy'"):
        pairs(files[::-1], text_column="bdy")


def test_a_sheet_in_an_assistants_folder_is_read_too(saved, pairs, tmp_path):
    saved("nlu.yml", "nlu:\n- intent: greet\n  examples: |\n    - hi\n")
    saved("to_label.csv", "text,label\nbye,leave\n")
    assert pairs(tmp_path) == [("hi", "greet"), ("bye", "leave")]
