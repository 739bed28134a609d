import pytest

from benchmarks.pages import blocks, filled
from rwojax.reporting.tables import markdown

PAGE = "Top\n<!-- table: a -->\n<!-- end -->\nMiddle\n<!-- table: b -->\nold\n<!-- end -->\nEnd\n"


def test_cells_cannot_break_out_of_their_table():
    assert markdown(["x", "y"], [["a|b\nc", 2]]) == "| x | y |\n|---|---|\n| a\\|b c | 2 |"
    with pytest.raises(ValueError, match="1 cells, not 2"):
        markdown(["x", "y"], [[1]])


def test_filling_changes_only_the_named_block():
    table = r"| \1 \| |"
    page = filled(PAGE, {"a": table})
    assert blocks(page) == {"a": table, "b": "old"}
    assert page.replace(f"\n{table}\n\n", "") == PAGE
    assert filled(page, {"a": table}) == page


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("No markers\n", "no '<!-- table: a -->'"),
        (PAGE.replace("<!-- end -->\n", "", 1), "'a' has no"),
        (PAGE + PAGE, "more than once"),
    ],
)
def test_faulty_markers_are_refused(page, complaint):
    with pytest.raises(ValueError, match=complaint):
        filled(page, {"a": "new"})
