import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from envs_jax.car import track_file
from envs_jax.car.track import SPACING, make_bank
from envs_jax.car.track_file import load_track

pytestmark = pytest.mark.filterwarnings("error")
CASES = Path(__file__).with_name("cases")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def circle(radius=100.0, count=40):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def table(points, row="{x},{y}"):
    return "".join(row.format(x=x, y=y, i=i, n=i + 1) + "\n" for i, (x, y) in enumerate(points))


def continental(text):
    return text.translate(str.maketrans(".,", ",."))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "track.csv"

    def load(content, scale=1.0):
        content = table(content) if isinstance(content, np.ndarray | list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_track(path, scale)

    return load


OVAL = (circle(count=24) * [13, 9] - [400, 0]).round(2)
FORMS = {
    "header": "x,y\n" + table(OVAL),
    "commented header": "# x_m,y_m,w_right_m,w_left_m\n" + table(OVAL, "{x},{y},7.5,7.2"),
    "other order": "ID,Y (m),Note,X (m),vel_x\n" + table(OVAL, '{i},{y},"a, b",{x},3'),
    "prefixed names": "t,posX,posY\n" + table(OVAL, "{i},{x},{y}"),
    "other names": "across,up\n" + table(OVAL),
    "extra columns": table(OVAL, "{x},{y},7,kerb"),
    "labels first": table(OVAL, "P{i},{x},{y}"),
    "title": "My track, 2024\n\nX,Y\nm,m\n" + table(OVAL, "{x},{y}\n,\n") + "Surveyed by me\n",
    "title alone": "24 hours of Nowhere\n" + table(OVAL),
    "comments": "# 1,2\n" + table(OVAL, "{x},{y}\n# 3,4"),
    "windows": "\ufeff" + ("X,Y\n" + table(OVAL)).replace("\n", "\r\n"),
    "old mac": table(OVAL).replace("\n", "\r"),
    "tabs": "x\ty\n" + table(OVAL, "{x}\t{y}"),
    "spaces": "# n x y\n" + table(OVAL, "{i:4} {x:14.6e} {y:9}"),
    "spaces after commas": table(OVAL, "{x}, {y}"),
    "semicolons": table(OVAL, "{x};{y}"),
    "decimal commas": "Strecke;;\nx;y;\n" + continental(table(OVAL, "{x:.3f};{y:.3f};")),
    "decimal commas and tabs": continental(table(OVAL, "{x:.3f}\t{y:.3f}")),
    "quoted decimal commas": table(OVAL, '"{x}","{y}"').replace(".", ","),
    "thousands": table(OVAL, '"{x:,.2f}","{y:,.2f}"'),
    "continental thousands": continental(table(OVAL, "{x:,.2f};{y:,.2f}")),
    "repeated closing point": table([*OVAL, OVAL[0]]),
    "repeated points": table(OVAL.repeat(2, axis=0)),
    "write.table": '"x" "y"\n' + table(OVAL, '"{n}" {x} {y}'),
    "write.table of some rows": '"y"\t"x"\t"w"\n' + table(OVAL, '"{n}0"\t{y}\t{x}\t7'),
    "write.table unquoted": "x y\n" + table(OVAL, "{n} {x} {y}"),
    "write.table with row names": '"x","y"\n' + table(OVAL, '"P{n}",{x},{y}'),
    "write.table of a matrix": '"V1" "V2"\n' + table(OVAL, '"{n}" {x} {y}'),
    "write.table without names": table(OVAL, '"{n}" {x} {y}'),
    "write.table through a spreadsheet": "x,y,\n" + table(OVAL, "{n},{x},{y}"),
    "write.csv": '"","x","y"\n' + table(OVAL, '"{n}",{x},{y}'),
    "write.csv2 of a matrix": '"";"V1";"V2"\n' + continental(table(OVAL, '"{n}";{x};{y}')),
    "pandas array": "0,1\n" + table(OVAL),
    "pandas array of three": "0,1,2\n" + table(OVAL, "{x},{y},7.5"),
    "pandas array with index": ",0,1\n" + table(OVAL, "{i},{x},{y}"),
    "pandas array with spaces": " 0 1\n" + table(OVAL, "{i} {x} {y}"),
    "pandas array saved twice": "Unnamed: 0,0,1\n" + table(OVAL, "{n}0,{x},{y}"),
    "pandas array through a spreadsheet": "0;1\n" + continental(table(OVAL, "{x:g};{y:g}")),
    "pandas frame with other names": ",across,up\n" + table(OVAL, "{i},{x},{y}"),
    "column numbers with decimals": "0.00,1.00\n" + table(OVAL),
    "columns numbered from one": "1,2\n" + table(OVAL),
    "savetxt with spaces in its header": "# t y x\n" + table(OVAL, "{i}.5,{y:.18e},{x:.18e}"),
    "savetxt with commas in its header": "# t,x,y\n" + table(OVAL, "{i}.5 {x:.18e} {y:.18e}"),
    "savetxt with units": "# x (m) y (m) z (m)\n" + table(OVAL, "{x} {y} {i}"),
    "height in z": "x,y,z\n" + table(OVAL, "{x},{y},{i}"),
    "distances last": table(OVAL, "{x},{y},{i}000"),
    "named labels and an unnamed last column": "id,x,y\n" + table(OVAL, "{i},{x},{y},7"),
    "an unnamed last column": "x,y\n" + table(OVAL, "{x},{y},7"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_track(load, form):
    np.testing.assert_allclose(load(FORMS[form]).table, load(OVAL).table, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("x,y\n", "line 1: found no points"),
        ("x,y\n0,0\n\n50,abc\n90,0\n", "line 4: y is 'abc'"),
        ("x,y\n0,0\n50\n90,0\n", "line 3: y is ''"),
        ("x,y\n0,0\n50,1e999\n90,0\n", "line 3: y is '1e999'"),
        ("x,y\n#N/A,0\n50,0\n90,0\n", "line 2: x is '#N/A'"),
        ("nan,0\n50,0\n90,0\n", "line 1: x is 'nan'"),
        ("0,,7\n50,0,7\n90,0,7\n", "line 1: y is ''"),
        ("x,y\n0,5,1,5\n50,5,2,5\n90,5,3,5\n", "line 2: more numbers than"),
        ('x,y,note\n0,0,"start\n50,0,\n90,0,\n', "line 2: not CSV"),
        ("0;0\n950;0\n1.050;0\n", "line 3: x is '1.050', where '.' could mark decimals or"),
        ("lat,lon\n49.1,11.2\n49.2,11.3\n", "line 1: latitudes"),
        ("x1,y1,x2,y2\n0,0,0,0\n90,0,90,0\n", "line 1: several columns"),
        ("t,a,b\n0,0,0\n5,90,0\n", "line 2: cannot tell which of 3 columns"),
        (table(circle(), "{i},{x},{y}"), "line 1: cannot tell which of 3 columns"),
        (table(OVAL, "{n}00.5,{x},{y}"), "line 1: cannot tell which of 3 columns"),
        (table(OVAL, "{x},{i}.5,{y}"), "line 1: cannot tell which of 3 columns"),
        ("0,1,2\n" + table(OVAL, "{x},0.6,{y}"), "line 2: cannot tell which of 3 columns"),
        ("0,0.6,0\n40,0.6,50\n10,0.7,90\n", "line 1: cannot tell which of 3 columns"),
        ("posX,posY,posZ\n" + table(OVAL, "{x},{i},{y}"), "line 1: .* y were the height"),
        ("x,y_up,z_forward\n" + table(OVAL, "{x},{i},{y}"), "line 1: .* y were the height"),
        ("x,y (height),z\n" + table(OVAL, "{x},{i},{y}"), "line 1: .* y were the height"),
        ("x y\n1 0 0\n3 50 0\n5 90 0\n", "line 2: .* could be row labels"),
        ("0,1\n0,0\n50,0\n90,20\n", "line 1: 0, 1 could be a point or the columns' numbers"),
        ("\n".join(" ".join(map(str, r)) for r in OVAL.T), "along the rows"),
        ("5,5\n5,5\n", "at least 2 different points"),
        (table(circle(1)), "Raise track_scale"),
        ("0,0\n300000,0\n", "300,000 units long.*250,000. Lower track_scale"),
        ("0,0\n1e308,-1e308\n", "Lower track_scale"),
        ("0,0\n35,0\n70,0\n35,0\n", "straight back on itself"),
        ("x,y\n0,0\n90,0\n".encode("utf-16"), "Save it as CSV UTF-8"),
        ("Nürburg\nx,y\n0,0\n90,0\n".encode("cp1252"), "Save it as CSV UTF-8"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_its_name_and_the_cause(load, content, message):
    with pytest.raises(ValueError, match=rf"track\.csv.*{message}"):
        load(content)


@pytest.mark.parametrize("name", ["track", "track-row-labels", "track-numbered-header"])
def test_a_track_as_r_and_pandas_saved_it(name):
    track = load_track(CASES / f"{name}.csv")
    assert track.closed and round(track.length) == 881


@pytest.mark.parametrize(
    ("name", "message"),
    [("track-height-in-y", "which of 3 columns"), ("track-degrees", "latitude and longitude")],
)
def test_a_track_in_other_coordinates_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        load_track(CASES / f"{name}.csv")


@pytest.mark.parametrize("scale", [1, 111_000])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{x},{y}"),
        ("", "{y},{x},{n}0"),
        ("X,Y\n", "{y},{x}"),
        ("0,1\n", "{x},{y}"),
        ("Longitude;Latitude\n", "{y};{x}"),
        ("", "{x}°,{y}°"),
    ],
)
def test_degrees_are_refused_at_any_scale(load, header, row, scale):
    with pytest.raises(ValueError, match="looks like latitude and longitude"):
        load(header + table(circle(0.004) + np.array([-37.85, 144.97]), row), scale)


@pytest.mark.parametrize("header", ["", "x,y\n", "across,up\n"])
def test_a_track_may_start_at_the_point_0_1(load, header):
    assert load(header + "0,1\n50,1\n90,1\n").length == pytest.approx(90)


def test_a_missing_or_large_file_or_a_bad_scale_is_refused(load, tmp_path):
    with pytest.raises(ValueError, match=r"gone\.csv: cannot read it \(No such file"):
        load_track(tmp_path / "gone.csv")
    with pytest.raises(ValueError, match="limit of 20 MB"):
        load(b"0" * (track_file.MAX_BYTES + 1))
    for scale in (0, -1, np.nan, np.inf, "2"):
        with pytest.raises(ValueError, match="scale must be a number above 0"):
            load(OVAL, scale)


@pytest.mark.parametrize(("missing", "closed"), [(0, True), (1, True), (2, False), (20, False)])
def test_a_track_is_closed_when_its_ends_are_within_two_spacings(load, missing, closed):
    assert load(circle()[: 40 - missing]).closed == closed


def test_points_in_a_line_make_an_open_track(load):
    track = load([(0, 0), (0, 35), (0, 70)])
    assert not track.closed
    np.testing.assert_allclose(track.points, np.arange(21)[:, None] * [0, SPACING], atol=1e-9)


@seeded
@given(
    radius=st.floats(15, 400),
    count=st.integers(12, 900),
    turn=st.sampled_from([1, -1]),
    scale=st.floats(0.01, 100),
)
def test_a_circle_keeps_its_shape_and_direction_at_our_spacing(load, radius, count, turn, scale):
    track = load(circle(radius, count) * [1, turn] / scale, scale)
    assert track.closed
    np.testing.assert_allclose(np.linalg.norm(track.points, axis=1), radius, rtol=0.003)
    np.testing.assert_allclose(np.diff(track.table[:, 4]), SPACING, rtol=0.025)
    np.testing.assert_allclose(track.table[0, 2:4], [0, turn], atol=0.01)


@seeded
@given(
    st.lists(
        st.lists(st.sampled_from([*"0123456789", *'.,,;;\t "-#xye', "50", "900"])).map("".join)
        | st.tuples(st.integers(-60, 60), st.integers(-60, 60)).map("{0[0]},{0[1]}".format),
        max_size=8,
    )
)
def test_any_text_gives_a_finite_track_or_a_message_of_ours(load, lines):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            track = load("\n".join(lines))
        except ValueError as error:
            assert str(error).count(". ") >= 1, "a cause, then a fix"
        else:
            assert np.isfinite(track.table).all()


def test_a_track_may_cross_itself(load):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    points = 200 * np.stack([np.sin(angles), np.sin(2 * angles) / 2], axis=1)
    track = load(points)
    assert track.closed and track.length == pytest.approx(200 * 6.0972, rel=0.002)


def test_a_straight_of_two_points_does_not_bulge_beside_a_dense_corner(load):
    track = load([(40, -2000), *circle(40, 60)[:31], (-40, -2000)])
    assert np.abs(track.points[:, 0]).max() < 40.2


def test_jitter_in_crowded_points_adds_no_length(load):
    noise = np.random.default_rng(0).normal(0, 0.02, (20_000, 2))
    assert load(circle(100, 20_000) + noise).length == pytest.approx(200 * np.pi, rel=0.002)


def test_a_long_track_in_survey_coordinates_survives_float32(load):
    track = load(circle(100_000 / (2 * np.pi), 500) + np.array([650_000, 5_400_000]))
    assert track.length == pytest.approx(100_000, rel=1e-4)
    gaps = np.linalg.norm(np.diff(make_bank([track]).table[:, :2], axis=0), axis=1)
    np.testing.assert_allclose(gaps, SPACING, atol=0.01)


def test_a_tight_corner_is_placed_in_the_file_s_own_lines_and_units(load):
    points = [(0, 0), (10, 0), (20, 0), (30, 0), (30, 10), (30, 20), (30, 30)]
    with pytest.warns(UserWarning, match=r"too tight.* near line 5 \(x=30, y=0, radius [\d.]+\)\."):
        load("x,y\n" + table(points), 5)
    with pytest.warns(UserWarning, match="too tight"):
        load(circle(10))
    load(circle(12))


def test_norisring_reads_as_it_is():
    if not (folder := os.environ.get("RWO_TEST_DATA")):
        pytest.skip("Set RWO_TEST_DATA to a folder that holds tracks/Norisring.csv.")
    path = Path(folder, "tracks", "Norisring.csv")
    with pytest.warns(UserWarning, match="line 332"):
        track = load_track(path)
    assert track.closed and track.length == pytest.approx(2296, abs=2)
    gaps, _ = KDTree(track.points).query(np.loadtxt(path, delimiter=",")[:, :2])
    assert gaps.max() < 0.51 * SPACING
    assert load_track(path, 2).length == pytest.approx(2 * track.length, rel=1e-3)


def test_a_space_after_the_comma_makes_no_decimal_comma(load):
    plain = "x,y\n0,0\n60,0\n120,-25\n160,-75.5\n200,-130\n"
    np.testing.assert_array_equal(load(plain.replace(",", ", ")).table, load(plain).table)
