import csv
import io
import json

import pytest
from rich.cells import cell_len

from judgesvc.cli.output import Column, Format, RecordWriter, plain, progress, terminal, warn
from judgesvc.cli.output.records import BATCH_ROWS
from judgesvc.cli.output.table import DETAIL, Table

CONTROLS = "\x1b[2J\x9b1m\u202egnp\u2028\r[red]x[/red]"


def written(form, records, columns=()):
    out = io.StringIO()
    with RecordWriter(form, columns, to=out.write) as writer:
        for record in records:
            writer.write(record)
    return out.getvalue()


@pytest.mark.parametrize("count", [0, 1, BATCH_ROWS, 2 * BATCH_ROWS + 1])
def test_json_is_one_array_and_json_lines_one_record_a_line(count):
    records = [{"n": n, "text": CONTROLS} for n in range(count)]
    assert json.loads(written(Format.JSON, records)) == records
    lines = written(Format.JSONL, records).splitlines()
    assert [json.loads(line) for line in lines] == records
    assert all(line.isprintable() for line in lines)


def test_records_go_out_before_the_end_and_a_failed_array_stays_open():
    out = io.StringIO()
    writer = RecordWriter(Format.JSON, to=out.write)
    for n in range(BATCH_ROWS):
        writer.write({"n": n})
    assert out.getvalue().count('"n"') == BATCH_ROWS
    with pytest.raises(KeyError), writer:
        raise KeyError
    assert "]" not in out.getvalue()


def test_csv_keeps_absent_apart_from_zero_and_false():
    records = [
        {"id": "a", "d": {"kappa": 0.0, "ok": False}},
        {"id": "b", "d": {"kappa": -0.25}},
        {"id": "c"},
    ]
    text = written(Format.CSV, records, ["id", "d.kappa", "d.ok"])
    assert text == "id,d.kappa,d.ok\na,0.0,false\nb,-0.25,\nc,,\n"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_csv_text_cannot_become_a_formula(text):
    rows = list(csv.reader(io.StringIO(written(Format.CSV, [{"id": text}]), newline="")))
    assert rows == [["id"], ["'" + text]]


def test_csv_text_stays_in_its_cell_where_semicolons_separate():
    text = written(Format.CSV, [{"id": 'a;=1,"b"\nc'}])
    for delimiter in ",;":
        assert list(csv.reader(io.StringIO(text), delimiter=delimiter))[1] == ['a;=1,"b"\nc']


def test_text_cannot_act_on_a_terminal(capsys):
    assert plain(CONTROLS) == r"\x1b[2J\x9b1m\u202egnp\u2028\r[red]x[/red]"
    assert plain("one\r\ntwo", keep_lines=True) == "one\ntwo"
    warn(CONTROLS)
    assert capsys.readouterr() == ("", f"warning: {plain(CONTROLS)}\n")
    table = written(Format.TABLE, [{"text": CONTROLS, DETAIL: CONTROLS}], ["text"])
    assert table.count(plain(CONTROLS)) == 2


def test_a_table_fits_the_width_and_marks_what_it_shortened():
    records = [
        {"id": "a-long-identifier", "text": "日本語" * 30, "n": 0},
        {"id": "b", "text": "short"},
    ]
    columns = [Column("id"), Column("text", shorten=True), Column("n", right=True)]
    table = Table(columns, records, width=40, colour=False)
    first, second = (table.row(record).rstrip("\n") for record in records)
    assert cell_len(first) == cell_len(second) == 40
    assert first.startswith("a-long-identifier  日本語")
    assert first.endswith("…  0")
    assert second.split() == ["b", "short", "-"]


def test_progress_is_a_plain_line_where_there_is_no_terminal(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "PLAIN_PROGRESS_EVERY_S", 0)
    with progress("Grading", 2000) as bar:
        bar.advance(1500)
    assert capsys.readouterr() == ("", "Grading: 1,500 of 2,000\n")
