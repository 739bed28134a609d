import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from envs_jax.car.track import MAX_TURN, SPACING
from rwojax_bridges.building.drive import UNIT
from rwojax_bridges.building.floors import Floors, generate_floor
from rwojax_bridges.building.generator import generate_plan
from rwojax_bridges.building.maps import load_map
from rwojax_bridges.building.plan import Cell, Plan, Pose
from rwojax_bridges.building.routes import RouteFinder

repeatable = settings(max_examples=10, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


def assert_drivable(plan, track, length, clearance):
    steps = np.diff(track.points, axis=0)
    assert not track.closed and length <= UNIT * track.length <= 2 * length + 3
    assert np.linalg.norm(steps, axis=1) == pytest.approx(SPACING, rel=0.06)
    assert np.abs(np.diff(np.unwrap(np.arctan2(*steps.T)))).max() <= MAX_TURN
    walls = (np.argwhere(~plan.free)[:, ::-1] + 0.5) * plan.resolution
    nearest = KDTree(walls, balanced_tree=False).query(UNIT * track.points)[0].min()
    assert nearest - plan.resolution / 2 >= clearance - 0.025


@repeatable
@given(seeds, st.sampled_from([2, 20, 30]), st.sampled_from([0.25, 0.35, 0.45]))
def test_routes_on_generated_plans(seed, length, clearance):
    plan, track = generate_floor(np.random.default_rng(seed), length, clearance)
    assert_drivable(plan, track, length, clearance)


@repeatable
@given(seeds)
def test_routes_among_scattered_posts(seed):
    rng = np.random.default_rng(seed)
    plan = Plan.from_free(np.pad(rng.random((80, 80)) > 0.004, 1), 0.1, Pose())
    assert_drivable(plan, RouteFinder(plan, 5, 0.35).draw(rng), 5, 0.35)


@repeatable
@given(seeds)
def test_every_generated_room_can_be_reached(seed):
    cells = generate_plan(np.random.default_rng(seed)).cells
    assert ndimage.label(ndimage.binary_erosion(cells != Cell.WALL, np.ones((9, 9))))[1] == 1
    assert (cells > Cell.WALL).any()


def test_routes_on_the_willow_map(willow):
    plan = load_map(willow)
    floors = Floors("Willow", [plan], 20, 0.35)
    tracks = [floors.draw(np.random.default_rng(seed))[1] for seed in range(4)]
    assert len({track.length for track in tracks}) == 4
    for track in tracks:
        assert_drivable(plan, track, 20, 0.35)


def test_a_vast_hall_is_not_crossed_through_its_partition():
    free = np.ones((900, 900), bool)
    free[50:, 450] = False
    plan = Plan.from_free(np.pad(free, 1), 0.05, Pose())
    assert_drivable(plan, RouteFinder(plan, 45, 0.35).draw(np.random.default_rng(0)), 45, 0.35)


def hall(width, length):
    return Plan.from_free(np.pad(np.ones((width, length), bool), 1), 0.1, Pose())


def test_a_route_keeps_to_the_middle_of_a_hall_that_only_just_holds_it():
    for seed in range(3):
        points = (
            UNIT * RouteFinder(hall(12, 230), 20, 0.35).draw(np.random.default_rng(seed)).points
        )
        assert points[5:-5, 1] == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("plan", [hall(6, 300), hall(12, 150)], ids=["narrow", "short"])
def test_a_building_without_a_route_is_refused(plan):
    with pytest.raises(ValueError, match=r"Hall has no drivable route of 20 m.*Lower route_length"):
        Floors("Hall", [plan], 20, 0.35)
