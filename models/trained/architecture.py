"""What a model file says about its model. The bounds are checked whenever a file is read."""

from typing import Annotated

from msgspec import Meta, Struct

from gafcast.models.trained.fingerprint import PROBES

MAX_WINDOW = 4096  # samples, as `--window` allows
MAX_HORIZON = 1000  # steps, as `--horizon` allows

_Positive = Annotated[float, Meta(ge=1e-200, le=1e200)]
_Time = Annotated[int, Meta(ge=-(2**53), le=2**53)]


class _Record(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class StandardScaling(_Record, frozen=True, tag="standard"):
    """One mean and deviation, from training. `low` and `high` bound its windows' mean size."""

    mean: Annotated[float, Meta(ge=-1e200, le=1e200)]
    deviation: _Positive
    low: _Positive
    high: _Positive


class WindowScaling(_Record, frozen=True, tag="window"):
    """Each window by itself: less the mean of its `recent` samples, over its deviation.

    With a `knee`, samples are first made log-like: asinh(x / (knee * the window's mean size)).
    """

    recent: Annotated[int, Meta(ge=1, le=MAX_WINDOW)]
    knee: Annotated[float, Meta(ge=1e-3, le=1e3)] | None = None


class Architecture(_Record, frozen=True):
    """All that it takes to rebuild a forecaster, but its weights."""

    network: Annotated[str, Meta(max_length=64)]
    sizes: dict[str, Annotated[int, Meta(ge=1, le=4096)]]
    window: Annotated[int, Meta(ge=2, le=MAX_WINDOW)]
    horizon: Annotated[int, Meta(ge=1, le=MAX_HORIZON)]
    scaling: StandardScaling | WindowScaling
    # Of the quantile head, rising. Empty without one.
    levels: Annotated[tuple[Annotated[float, Meta(gt=0, lt=1)], ...], Meta(max_length=99)] = ()

    @property
    def knee(self) -> float | None:
        """None unless the network reads log-like values."""
        return self.scaling.knee if isinstance(self.scaling, WindowScaling) else None


class TrainedRange(_Record, frozen=True):
    """The first and last sample of a series that training or validation read, in milliseconds."""

    station: str
    kpi: str
    first: _Time
    last: _Time
    # Without one, any series in this period may be a copy.
    fingerprint: Annotated[str, Meta(max_length=PROBES, pattern=r"\A[012]*\Z")] = ""


class Description(_Record, frozen=True):
    architecture: Architecture
    step: Annotated[int, Meta(ge=1, le=2**40)]
    trained_on: Annotated[tuple[TrainedRange, ...], Meta(min_length=1)]
    # How it was trained (recipe, seed, epochs and so on), for people only.
    training: dict[str, str | int | float]
