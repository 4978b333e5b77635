import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from dirichlet_fits import dirichlet_fit, fit_of, with_open_bucket
from scipy import stats

import stepdensity as sd
from stepdensity.results import plot_groups

pytestmark = pytest.mark.filterwarnings("error")

HEAVY = stats.lognorm(2, scale=20)
FITS = {
    "normal": fit_of(stats.norm, np.linspace(-4, 4, 41), 1000),
    "heavy": fit_of(HEAVY, np.geomspace(0.01, 1e5, 50), 5000),
    "signed": fit_of(stats.cauchy, np.sinh(np.linspace(-8, 8, 60)), 5000),
    "atom": dirichlet_fit([0, 1, 2, 4], [100, 60, 40], atoms={0.0: 800}),
    "atoms": dirichlet_fit([], [], atoms={1.0: 50, 2.0: 30, 5.0: 20}),
    "open": with_open_bucket(),
}


def render(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return ax


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_data()


@pytest.mark.parametrize("name", FITS)
def test_every_plot_draws_on_the_given_axes_and_leaves_the_style_alone(name):
    before = dict(plt.rcParams)
    figure, (*axes, last) = plt.subplots(1, 6)
    for ax, kind in zip(axes, ["density", "steps", "draws", "cdf", "qq"], strict=True):
        assert FITS[name].plot(ax, kind=kind) is ax
        assert ax.has_data()
    assert sd.compare(FITS[name], FITS["normal"]).plot(last) is last
    render(last)
    assert plt.get_fignums() == [figure.number]
    assert dict(plt.rcParams) == before


def test_the_curve_is_the_pdf_and_the_reference_is_drawn():
    ax = FITS["normal"].plot(reference=stats.norm)
    x, y = line(ax, "Estimate")
    assert ax.get_xscale() == "linear"
    assert y == pytest.approx(FITS["normal"].pdf(x))
    x, y = line(ax, "Reference")
    assert y == pytest.approx(stats.norm.pdf(x))
    x, y = line(FITS["normal"].plot(kind="qq", reference=stats.norm(1, 2)), "Estimate")
    assert y == pytest.approx((x - 1) / 2, abs=0.05)


@pytest.mark.parametrize(("name", "scale"), [("heavy", "log"), ("signed", "asinh")])
def test_on_a_log_axis_area_is_still_probability(name, scale):
    ax = FITS[name].plot()
    assert ax.get_xscale() == scale
    assert ax.get_ylabel().startswith("Density per decade")
    x, y = line(ax, "Estimate")
    transform = ax.xaxis.get_transform().transform
    decade = np.diff(transform([1e6, 1e7]))[0]
    assert np.trapezoid(y, transform(x) / decade) == pytest.approx(1, abs=0.01)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(transform(edges)) / decade == pytest.approx(1, abs=0.01)
    assert FITS[name].plot(log=False).get_xscale() == "linear"


def test_an_outlier_and_far_tail_bins_do_not_squash_the_bulk():
    x = np.append(np.linspace(0.01, 0.99, 2000), 1e9)
    cells = x, x, np.ones(x.size)
    ax = dirichlet_fit([-1e9, 0, 0.5, 1, 2e9], [0.01, 1000, 1000, 1], cells=cells).plot()
    assert np.ptp(ax.get_xlim()) < 1.5
    assert ax.get_title(loc="right") == "0.05% of the data lie beyond the axis"


def test_a_distant_atom_and_a_pole_do_not_squash_it_either():
    ax = dirichlet_fit([0, 1, 2], [400, 400], atoms={9999.0: 200}).plot()
    assert ax.get_xlim()[1] < 3
    assert ax.get_title(loc="right").startswith("20% of the data")
    pole = fit_of(stats.beta(0.3, 1), np.append(0, np.geomspace(1e-8, 1, 40)), 5000)
    assert pole.plot(log=False).get_ylim()[1] < 50 < pole.pdf(1e-4)


def test_an_atom_is_a_stem_as_tall_as_its_probability():
    ax = render(FITS["atom"].plot())
    assert np.ravel(line(ax, "Atom (right scale)")) == pytest.approx([0, 0.8])
    assert ax.child_axes[0].get_ylim() == pytest.approx((0, 1))
    assert len({line.get_color() for line in ax.lines}) == 2
    assert [text.get_text() for text in ax.texts] == ["P = 0.8"]


def test_a_wide_band_is_whole_and_clear_of_the_legend():
    fit = dirichlet_fit(range(21), [3] * 20)
    ax = render(fit.plot(band="simultaneous"))
    x = np.linspace(0, 20, 500)
    _, upper = fit.band(x, kind="simultaneous")
    box = ax.get_legend().get_window_extent().transformed(ax.transData.inverted())
    assert 2 * fit.pdf(x).max() < upper.max() < ax.get_ylim()[1]
    assert upper[(x > box.x0) & (x < box.x1)].max() < box.y0


def test_a_difference_says_which_fit_is_higher_where():
    a, b = (dirichlet_fit([0, 1, 2], counts) for counts in ([900, 100], [100, 900]))
    difference = sd.compare(a, b, names=[r"$\old$", "new"])
    ax = render(difference.plot())
    assert ax.get_legend().get_title().get_text() == r"$\old$ minus new"
    first, second = (line(ax, f"Credibly higher in {name}") for name in difference.names)
    assert np.nanmax(first[0]) < 1 < np.nanmin(second[0])
    assert first[1][0] > second[1][0]
    assert "new is more likely from 1" in difference.summary()
    assert sd.compare(a, b).names == ("A", "B")
    with pytest.raises(ValueError, match="names must be a pair"):
        sd.compare(a, b, names="ab")


def test_very_many_groups_leave_room_for_the_plot():
    ax = render(plot_groups(dict.fromkeys(range(100), dirichlet_fit([0, 1, 2], [5, 5]))))
    assert ax.get_position().width > 0.4
    assert "1 in 4 named" in ax.get_legend().get_title().get_text()


def test_groups_share_a_scale_and_their_names_stay_text():
    names = [r"$\nonsense{$", "_hidden", "a\x1bb"]
    fit = dirichlet_fit([0, 1, 2], [5, 5], name=r"cost in $ or $\oops")
    ax = render(plot_groups(dict.fromkeys(names, fit), title="$^$"))
    assert legend_of(ax) == [*names[:2], r"a\x1bb", "95% pointwise band"]
    assert ax.get_xlabel() == fit.name
    assert len({line.get_color() for line in ax.lines}) == 3
    render(fit.plot(kind="qq", label=names[0]))
    render(plot_groups(FITS))


def test_a_second_fit_widens_the_axes():
    ax = dirichlet_fit([0, 1, 2], [50, 50]).plot(label="first")
    dirichlet_fit([10, 10.1, 10.2], [50, 50]).plot(ax, label="second")
    assert ax.get_xlim() == pytest.approx((0, 10.2), abs=0.2)
    assert ax.get_ylim()[1] > 5
    assert legend_of(ax) == ["first", "second", "95% pointwise band"]


@pytest.mark.parametrize(
    "options", [{"kind": "violin"}, {"reference": 3}, {"prob": 2}, {"ax": "cdf"}]
)
def test_bad_options_leave_no_figure_behind(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        FITS["normal"].plot(**options)
    assert not plt.get_fignums()


@pytest.fixture(scope="module")
def counts():
    samples = np.random.default_rng(0).poisson([[2], [4]], (2, 400))
    return samples, [sd.fit(x, method="laplace", seed=0) for x in samples]


def test_counts_are_drawn_as_probabilities(counts):
    (x, _), (fit, _) = counts
    ax = fit.plot(reference=stats.poisson(2))
    render(ax)
    values, masses = ax.lines[0].get_data()
    assert ax.get_ylabel() == "Probability"
    assert masses == pytest.approx(fit.pmf(values))
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(
        [np.mean(x == k) for k in values]
    )
    assert fit.plot(kind="density").get_ylabel() == fit.unrounded.plot().get_ylabel() == "Density"


def test_groups_of_counts_and_their_difference_are_drawn_as_probabilities(counts):
    fits = counts[1]
    assert plot_groups(dict(enumerate(fits))).get_ylabel() == "Probability"
    ax = sd.compare(*fits).plot()
    values, gaps = ax.lines[0].get_data()
    assert gaps == pytest.approx(fits[0].pmf(values) - fits[1].pmf(values))


def test_untied_values_have_no_probabilities_to_draw():
    with pytest.raises(ValueError, match="plot the density"):
        FITS["normal"].plot(kind="pmf")
