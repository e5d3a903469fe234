"""Grids of settings, and how a figure arranges their points."""

import pytest

from fcmi.base.errors import FcmiError
from project import TOY

TREE = {"estimator": "sklearn.tree.DecisionTreeClassifier"}
NEAREST = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}}
LEARNERS = {"setting": "learner", "values": {"tree": TREE, "nearest": NEAREST}}
NOISE = {"setting": "data.label_noise", "values": [0, 0.2]}
DEPTH = {"setting": "learner.params.max_depth", "values": [2, None]}
BARE = {key: value for key, value in TOY.items() if key != "learner"}
GRID = BARE | {"sweep": [LEARNERS, NOISE]}


def keys(points):
    return {tuple(point.position.values()): point.variant.run_key for point in points}


def test_each_point_of_a_grid_has_the_runs_of_that_experiment_alone(plan):
    points = plan(experiments={"grid": GRID}).points["grid"]
    assert [point.name for point in points] == ["n8.v0.v0", "n8.v0.v1", "n8.v1.v0", "n8.v1.v1"]
    alone = {
        (8, name, noise): BARE | {"learner": learner, "data": TOY["data"] | {"label_noise": noise}}
        for name, learner in LEARNERS["values"].items()
        for noise in NOISE["values"]
    }
    assert keys(points) == {
        position: plan(experiments={"one": settings}).points["one"][0].variant.run_key
        for position, settings in alone.items()
    }


def test_one_swept_setting_keeps_its_released_names_and_columns(plan):
    points = plan(experiments={"a": BARE | {"learner": TREE, "sweep": DEPTH}}).points["a"]
    assert [(point.store, point.position) for point in points] == [
        ("results/stores/a/n8.v0.nc", {"n": 8, "learner.params.max_depth": 2}),
        ("results/stores/a/n8.v1.nc", {"n": 8, "learner.params.max_depth": "None"}),
    ]


def test_a_part_is_replaced_before_the_settings_within_it_and_gets_the_general_precision(plan):
    networks = {"setting": "learner", "values": {"a": {"module": "a.b"}, "b": {"module": "a.c"}}}
    sweep = [{"setting": "learner.lr", "values": ["1e-2"]}, networks]
    points = plan(precision="bfloat16", experiments={"a": BARE | {"sweep": sweep}}).points["a"]
    learners = [point.variant.settings.learner for point in points]
    assert [(one.module, one.lr, one.precision) for one in learners] == [
        ("a.b", 0.01, "bfloat16"),
        ("a.c", 0.01, "bfloat16"),
    ]


def test_learners_without_names_read_as_calls(plan):
    sweep = {"setting": "learner", "values": [TREE, NEAREST, {"linear": {}}]}
    points = plan(experiments={"a": BARE | {"sweep": sweep}}).points["a"]
    assert [point.position["learner"] for point in points] == [
        "DecisionTreeClassifier",
        "KNeighborsClassifier(n_neighbors=1)",
        "linear",
    ]


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        ([NOISE, NOISE], "'data.label_noise' is listed twice"),
        (NOISE | {"names": ["clean"]}, "one name for each of `values`"),
        ({"setting": "masks", "values": [2]}, "sweep.setting: String should match"),
        (LEARNERS | {"values": {"a": TREE, "b": TREE | {"depth": 1}}}, "[b].learner.depth: unkno"),
        (LEARNERS | {"values": {"a": TREE, "b": {"function": "gone.py:f"}}}, "[b].learner: gone"),
        ([NOISE | {"values": [*range(99)]}, DEPTH | {"values": [*range(99)]}], "over 1,000 points"),
    ],
)
def test_a_bad_sweep_is_refused(plan, sweep, cause):
    with pytest.raises(FcmiError) as error:
        plan(experiments={"a": TOY | {"sweep": sweep}})
    assert cause in str(error.value)


@pytest.fixture
def figure(plan):
    experiments = {
        "grid": GRID | {"n": [8, 12]},
        "depths": BARE | {"learner": TREE, "sweep": DEPTH},
        "toy": TOY | {"n": [8, 10]},
    }
    return lambda **given: plan(experiments=experiments, figures={"f": given}).figures["f"]


def test_a_grids_own_figure_runs_along_its_numbers_and_colours_the_rest(plan):
    for sweep in ([LEARNERS, NOISE], [NOISE, LEARNERS]):
        planned = plan(experiments={"grid": BARE | {"sweep": sweep}}).figures["grid"]
        assert (planned.facets.x, planned.facets.hue) == (NOISE["setting"], ("learner",))
        assert planned.curves == ("gap", "corrected:binary_js:conditional")
        assert "95% intervals" in planned.layout.note


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        (
            {"experiment": "grid", "where": {"data.label_noise": 0.2}},
            [("tree", 8), ("tree", 12), ("nearest", 8), ("nearest", 12)],
        ),
        (
            {"experiment": "grid", "x": "learner", "hue": "n", "where": {"data.label_noise": 0}},
            [("tree", 8, 8), ("tree", 12, 12), ("nearest", 8, 8), ("nearest", 12, 12)],
        ),
        (
            {"experiment": ["toy", "depths"]},
            [
                ("toy", 8),
                ("toy", 10),
                ("depths, max_depth = 2", 8),
                ("depths, max_depth = None", 8),
            ],
        ),
        (  # At the n that they share.
            {"experiment": ["toy", "grid"], "x": "experiment", "where": {"data.label_noise": 0}},
            [("toy", "nearest", 8), ("grid", "tree", 8), ("grid", "nearest", 8)],
        ),
    ],
)
def test_each_point_gets_its_place_and_its_colour(figure, given, labels):
    assert [tuple(point.values()) for point in figure(**given).facets.labels] == labels


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"experiment": "grid", "hue": "learner"}, "Add data.label_noise to `hue`, or choose"),
        ({"experiment": "grid", "x": "sweep"}, "Name one of experiment, learner, data.label_noise"),
        ({"experiment": "grid", "x": "noise"}, "x: 'noise' is not set here"),
        ({"experiment": "grid", "hue": "model"}, "hue: 'model' is not set here"),
        ({"experiment": "grid", "where": {"learner": "svm"}}, "never 'svm', only tree, nearest"),
        ({"experiment": "grid", "trade_off": "auc"}, "needs experiments with `scores: true`"),
        ({"experiment": ["toy", "gone"]}, "there is no experiment 'gone'"),
        ({"experiment": "depths", "x": "sweep", "log_x": True}, "need a sweep over numbers"),
        ({"experiment": "grid", "trade_off": "bound", "curves": "gap"}, "has no `x`, `curves`"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(figure, given, cause):
    with pytest.raises(FcmiError) as error:
        figure(**given)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("depths", "expected"),
    [
        ([1, 2], (("learner.params.max_depth", "data.random_labels"), {})),
        ([1, 2, 3], (("data.random_labels",), {"column": "learner.params.max_depth"})),
    ],
)
def test_a_default_figure_has_panels_in_place_of_many_colours(plan, depths, expected):
    leaves = {"setting": "learner.params.min_samples_leaf", "values": [1, 2, 8]}
    sweep = [
        DEPTH | {"values": depths},
        {"setting": "data.random_labels", "values": [0, 1]},
        leaves,
    ]
    planned = plan(experiments={"a": BARE | {"learner": TREE, "sweep": sweep}}).figures["a"]
    assert (planned.facets.hue, planned.facets.panels) == expected


@pytest.mark.parametrize(
    ("values", "given", "even", "log_x"),
    [
        ([1, 2, 8], {}, False, False),
        ([1, 10, 100], {}, False, True),
        ([1, 10, 100], {"spacing": "linear"}, False, False),
        ([1, 10, 100], {"spacing": "even"}, True, False),
        ([1], {"x": "n"}, True, False),
    ],
)
def test_swept_numbers_lie_at_their_values(plan, values, given, even, log_x):
    experiments = {"a": BARE | {"learner": TREE, "sweep": DEPTH | {"values": values}}}
    figures = {"f": {"experiment": "a", "x": "sweep"} | given}
    layout = plan(experiments=experiments, figures=figures).figures["f"].layout
    assert (layout.even, layout.log_x) == (even, log_x)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"experiment": "grid", "column": "epoch"}, "column: `epoch` needs a learner with"),
        ({"experiment": "grid", "row": "n"}, "row: n can be only one of"),
        ({"experiment": "grid", "row": "width"}, "row: 'width' is not set here"),
        ({"experiment": "grid", "curves": "measure:norm"}, "no 'measure:norm' in `measures`"),
        ({"experiment": "mnist", "where": {"epoch": 5}}, "epoch is never 5, only 4, 8"),
        ({"experiment": "mnist", "where": {"epoch": "last"}}, "must be a whole number"),
        ({"experiment": "mnist", "hue": "epoch", "curves": "audit:auc"}, "of the last epoch"),
        ({"experiment": "mnist", "every_epoch": True}, "is for `x: gap`"),
    ],
)
def test_bad_panels_epochs_and_measures_are_refused(figure, given, cause):
    with pytest.raises(FcmiError) as error:
        figure(**given)
    assert cause in str(error.value)


def test_label_noise_past_wholly_random_is_refused_before_any_data_is_read(plan):
    with pytest.raises(FcmiError, match=r"wholly random at 0\.5.*`random_labels`"):
        plan(experiments={"mnist": {"data": {"label_noise": 0.6}}})
