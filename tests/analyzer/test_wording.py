import pytest

from gafcast.analyzer.wording import duration, figure


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.04123, "0.0412"), (-87.54, "-87.5"), (999.7, "1k"), (38_490_328, "38.5M")],
)
def test_figures_have_three_digits(value, text):
    assert figure(value) == text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(45, "45 s"), (1080, "18 min"), (23_410, "6 h 30 min"), (90_000, "1 d 1 h")],
)
def test_durations_have_at_most_two_units(seconds, text):
    assert duration(1000 * seconds) == text
