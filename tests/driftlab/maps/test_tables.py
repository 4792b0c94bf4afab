import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftlab.maps.tables import Table, read_table
from driftlab.runtime.errors import InputError

COLUMNS = {"tree_id": int, "species": str, "dbh": float}
CLEAN = "tree_id,species,dbh\n1,NA,1.5\n9007199254740993,007,20\n"


@pytest.fixture
def read(tmp_path):
    def read(text, columns=COLUMNS, encoding="utf-8", **options):
        (tmp_path / "trees.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "trees.csv", columns, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1.5", '"1,5"'),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("tree_id,species,dbh", "Tree ID,SPECIES,Dbh"),
        CLEAN.replace("\n1,", "\n1e+00,").replace("993,", "993.0,"),
        'The "tree_id species dbh of plot 3\n\n' + CLEAN,
        "tree_id species dbh\n" + CLEAN,
        '"tree_id" "species" "dbh"\n"1" 1 "NA" 1.5\n"2" 9007199254740993 "007" 20',
        '"","dbh","species","tree_id"\n"1",1.5,"NA",1\n"2",20,"007",9007199254740993',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text).to_dict("list") == {
        "tree_id": [1, 2**53 + 1],
        "species": ["NA", "007"],
        "dbh": [1.5, 20],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("tree_id,species,dbh\n\n", "no rows"),
        ("tree_id;species;diameter\n1;a;2", "no column `dbh`: line 1 holds 'tree_id, species, diameter'"),
        ("tree_id,species,dbh,DBH\n1,a,2,3", "duplicate column `dbh`"),
        (CLEAN + "\n3,a,12 cm", "line 5, column `dbh`: '12 cm' is not a number"),
        (CLEAN + "3,a,1,5", "line 4: 4 values under a header of 3"),
        (CLEAN + "3,a", "line 4, column `dbh`: the cell is empty"),
        (CLEAN + "3,,1", "line 4, column `species`: the cell is empty"),
        (CLEAN + "3,a,inf", "'inf' is not finite"),
        (CLEAN + '3,a,"1,234"', "line 4, column `dbh`: '1,234' could have"),
        ("tree_id;species;dbh\n1;a;1,5\n2;a;1.234", "line 3, column `dbh`: '1.234' could have"),
        (CLEAN + "1.000,a,1", "'1.000' could have"),
        (CLEAN + "2.5,a,1", "'2.5' is not a whole number"),
        (CLEAN + f"{2**63},a,1", "not a whole number of at most 64 bits"),
        (CLEAN + '3,"a,1\n4,b,2', "line 4: .*check the quotes"),
        (CLEAN + '3,a,"\n4,b,"\n', "line 4: .*check the quotes"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("remark", ['"', '"Old Wood" west', 'a 2" pipe', '"torn'])
def test_stray_quotes_between_tabs_join_no_rows(read, remark):
    text = "n\tremark\tx\n" + "".join(f"{n}\t{remark if n % 3 == 1 else ''}\t1\n" for n in range(7))
    assert read(text, {"n": int, "x": int})["n"].tolist() == list(range(7))


def test_a_spreadsheets_cell_of_two_lines_between_tabs_is_one_cell(read):
    assert read('n\tremark\n1\t"two\nlines"\n2\tone\n', {"n": int})["n"].tolist() == [1, 2]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "trees.XLSX", engine="openpyxl") as writer:
        pd.DataFrame({"plot": [1, 2], "area": 3}).to_excel(writer, sheet_name="plots")
        pd.DataFrame({"Tree ID": [1, 2], "species": ["NA", 7], "dbh": [1.234, 20]}).to_excel(
            writer, startrow=3
        )
    table = read_table(book, COLUMNS)
    assert table.to_dict("list") == {"tree_id": [1, 2], "species": ["NA", "7"], "dbh": [1.234, 20]}
    assert table.index.tolist() == [5, 6]
    book.write_text(CLEAN)
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_table(book, COLUMNS)


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="line 4: this is not UTF-8"):
        read(CLEAN + "3,Ãrvore,1", encoding="cp1252")


def test_rows_are_indexed_by_line_and_optional_columns_may_be_absent_or_empty(read, tmp_path):
    text = 'note,x,dbh\n"two\nlines",1,NA\n\n,2,3\n'
    table = read(text, {"x": int}, optional={"dbh": str, "slot": int})
    assert table.index.tolist() == [2, 5] and list(table) == ["x", "dbh"]
    np.testing.assert_array_equal(Table(tmp_path / "trees.csv").column("dbh", float, True), [np.nan, 3])


@given(
    st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), st.floats(-1e300, 1e300)), min_size=1),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (";", ".")]),
)
def test_numbers_that_pandas_wrote_come_back_exactly(tmp_path_factory, rows, marks):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    pd.DataFrame(rows, columns=["n", "x"]).to_csv(path, sep=marks[0], decimal=marks[1])
    assert list(read_table(path, {"n": int, "x": float}).itertuples(index=False, name=None)) == rows
