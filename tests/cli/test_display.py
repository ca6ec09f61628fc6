import json
import sys

import regex
from matplotlib.figure import Figure
from matplotlib.text import Text

from pwcmoe import Report
from pwcmoe.cli import output
from pwcmoe.display import printable
from pwcmoe.studies.plots import Plot
from tests import toy
from tests.studies.reading import table

HOSTILE = "a\u202e\u2067\u200f\u061cb\x1b[2J\x9b\x07c"
UNSAFE = regex.compile(r"(?!\r?\n)[\p{Bidi_Control}\p{Cc}]")


def test_only_controls_are_taken_out():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    unsafe = regex.findall(r"[\p{Bidi_Control}\p{Cc}\p{Cs}\p{Zl}\p{Zp}]", everything)
    assert set(everything) - set(printable(everything)) == set(unsafe)
    assert printable("می\u200cروم\u202e 👩\u200d💻\tok") == "می\u200cروم 👩\u200d💻 ok"


def test_queries_labels_and_file_names_cannot_steer_the_terminal(small_bundle, cli, tmp_path):
    data = toy.write_csv(tmp_path / f"{HOSTILE}.csv", [*toy.rows(20, seed=1), ("card", HOSTILE)])
    for arguments in (
        ["classify", f"my card {HOSTILE} is lost", "--offline"],
        ["mask", f"Ann{HOSTILE} Lee"],
        ["evaluate", data, "--out", tmp_path / HOSTILE],
        ["evaluate", tmp_path / f"absent{HOSTILE}.csv"],
    ):
        run = cli(*arguments, "--model", small_bundle)
        assert "2J" in run.out + run.err
        assert not UNSAFE.search(run.out + run.err)


def test_nor_can_what_a_station_says_of_a_failure():
    class Failed:
        approved_for, tokens = None, ()
        public_model, complete, reply, edge_detail = False, False, "", HOSTILE

    assert output.remarks(Failed) == "(no reply: ab [2J  c)"


def test_no_part_of_a_report_holds_a_control_and_its_json_is_exact(tmp_path, capsys, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.findobj(Text))
    )
    rows = [{"label": HOSTILE, HOSTILE: 1, "formula": "\u202e=1+1"}]
    plot = Plot(table="t", x=HOSTILE, y=HOSTILE, lines=["label"], levels={HOSTILE: 1})
    report = Report(HOSTILE, {"data": HOSTILE}, {"t": table(rows, HOSTILE, HOSTILE)}, [plot])
    output.print_report(report, False, tmp_path)
    files = [(tmp_path / name).read_text() for name in ("t.csv", "report.html", "report.json")]
    for shown in (capsys.readouterr().out, "".join(text.get_text() for text in drawn), *files):
        assert "2J" in shown
        assert not UNSAFE.search(shown)
    assert "'=1+1" in files[0]
    assert json.loads(files[2])["tables"]["t"] == rows
