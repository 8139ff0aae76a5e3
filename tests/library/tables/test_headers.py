import pytest

from ateam import InputError, read_table
from ateam.tables.new_rows import read_new_rows
from ateam.tables.write import write_rows

HEAD = "Do you cycle?,Which days?,,Age\nResponse,Monday,Friday,Response\n"
BODY = "Yes,Monday,,31\nNo,,Friday,54\n" * 10
NAMES = ["Which days? - Monday", "Which days? - Friday", "Age - Response"]


def test_names_come_from_both_lines(save, tmp_path):
    table = read_table(save("Survey\n\n" + HEAD + BODY + HEAD + BODY), target="Do you cycle?")
    assert (len(table), list(table.X), table.classes.tolist()) == (40, NAMES, ["No", "Yes"])
    write_rows(table, [1], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == HEAD + "No,,Friday,54\n"
    write_rows(table, [1], tmp_path / "out.xlsx")
    for name in "out.csv", "out.xlsx":
        rows = read_new_rows(tmp_path / name, table.schema)
        assert (rows.y.tolist(), rows.values[0, -1]) == (["No"], 54)
    with pytest.raises(InputError, match="'Response' is no column"):
        read_table(save(HEAD + BODY), target="Response")


def test_a_sparse_first_line_is_no_title(save):
    head = "Cycle,Days,,,,,,\nResponse,Mo,Tu,We,Th,Fr,Sa,Response\n"
    table = read_table(save(head + "Yes,Mo,,We,,Fr,,1\nNo,,Tu,,Th,,Sa,2\n" * 10), target="cycle")
    assert len(table) == 20 and list(table.X)[:2] == ["Days - Mo", "Days - Tu"]


def test_new_rows_may_lack_the_line_of_units(save):
    table = read_table(save("class,height,mass\n,cm,kg\n" + "a,170,60\nb,180,85\n"))
    assert (table.target, list(table.X)) == ("class", ["height - cm", "mass - kg"])
    assert read_new_rows(save("mass,height\n70,175\n"), table.schema).values.tolist() == [[175, 70]]


@pytest.mark.parametrize("first", ["<0.1,<0.5,rare", "low,high,a", "low,7,rare"])
def test_an_odd_first_row_stays_a_row(save, first):
    table = read_table(save(f"x,y,class\n{first}\n" + "1,2,a\n2,1,b\n" * 9))
    assert len(table) == 19 and list(table.X) == ["x", "y"]


def test_the_header_option_takes_one_line(save):
    assert len(read_table(save(HEAD + BODY), header=True, target=1)) == 21
