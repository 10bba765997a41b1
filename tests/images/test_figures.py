import pytest

from localjudge.readout.vision.figures import figures


@pytest.mark.parametrize(
    ("stated", "found"),
    [
        ("24.90EUR", [("24.90", "It is ___EUR.")]),
        ("10:30am", [("10:30", "It is ___am.")]),
        ("12,500円", [("12,500", "It is ___円.")]),
        ("$24.90/kg", [("24.90", "It is ___/kg.")]),
        ("24.90", [("24.90", "It is ___.")]),
        ("12-Mar-2024", []),
        ("12.50AB34", []),
    ],
)
def test_a_figure_is_never_cut(stated, found):
    assert [(one.digits, one.blanked) for one in figures(f"It is {stated}.")] == found
