"""Every option, declared once beside its meaning. A job file has the same sections and names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from math import inf
from numbers import Real
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

import numpy as np

from musigain.errors import InputError, unknown


def within(default: Any, low: float, high: float = inf) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Options:
    """A group of options that checks its own ranges and choices."""

    # Job files are parsed by pydantic, which this package must not need.
    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
    }

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if isinstance(value, list):
                object.__setattr__(self, option.name, tuple(value))
            if get_origin(option.type) is Literal and value not in get_args(option.type):
                raise unknown(option.name, str(value), map(str, get_args(option.type)))
            if isinstance(value, np.generic):
                object.__setattr__(self, option.name, value.item())
            low, high = option.metadata.get("range", (None, None))
            if (
                low is not None
                and value is not None
                and not (isinstance(value, Real) and low <= value <= high and value < inf)
            ):
                allowed = f"at least {low}" if high == inf else f"from {low} to {high}"
                raise InputError(f"{option.name} must be {allowed}, not {value!r}.")

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these options changed. A nested mapping changes part of a section."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        for name, change in changes.items():
            if name not in values:
                raise unknown("option", name, values)
            is_partial = isinstance(values[name], Options) and isinstance(change, Mapping)
            values[name] = values[name].updated(change) if is_partial else change
        return replace(self, **values)


@dataclass(frozen=True)
class LabelSettings(Options):
    metric: Literal["efficiency", "spectrum", "connectivity", "combined"] = "efficiency"
    sources: int | Literal["auto", "all"] = "auto"  # of efficiency
    order: int = 4  # of the spectrum: 1 or 4
    weights: dict[str, float] = field(default_factory=dict)  # of `combined`; 1 unless given

    def __post_init__(self) -> None:
        super().__post_init__()
        is_count = isinstance(self.sources, int) and self.sources >= 2
        if not is_count and self.sources not in ("auto", "all"):
            raise InputError(f"sources must be auto, all or at least 2, not {self.sources!r}.")
        if self.order not in (1, 4):
            raise InputError(f"order must be 1 or 4, not {self.order}.")
        metrics = ("efficiency", "spectrum", "connectivity")
        if others := self.weights.keys() - set(metrics):
            raise unknown("metric", min(others), metrics, " to combine")
        object.__setattr__(self, "weights", dict.fromkeys(metrics, 1.0) | self.weights)
        if min(self.weights.values()) < 0 or not 0 < sum(self.weights.values()) < inf:
            raise InputError(
                "weights must be finite and not negative, and at least one must be positive."
            )

    @property
    def measure(self) -> dict[str, Any]:
        """What the labels measure, however finely."""
        return {"metric": self.metric, "order": self.order, "weights": self.weights}


FeatureGroup = Literal["paper", "columns", "structure", "probes"]
ENOUGH_COLUMNS = 100


@dataclass(frozen=True)
class FeatureSettings(Options):
    groups: str | tuple[str, ...] = get_args(FeatureGroup)  # or auto
    # Probes are the labels' own estimator, so more would buy accuracy without any learning.
    probes: int = within(64, 2, 64)
    landmarks: bool = True  # each probe's distance, which ties the model to its catalogue
    name_buckets: int = within(16, 1, 1024)  # for the hashed character trigrams of a name

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.groups, str):
            object.__setattr__(self, "groups", (self.groups,))
        if self.groups == ("auto",):
            return
        if others := set(self.groups) - set(get_args(FeatureGroup)):
            raise unknown("feature group", min(others), get_args(FeatureGroup))
        if not set(self.groups) - {"columns"}:
            raise InputError("groups must hold at least one of paper, structure and probes.")

    def given(self, columns: int) -> Self:
        """`auto` is every group, but where this many values of the nodes' own are enough."""
        if self.groups != ("auto",):
            return self
        is_enough = columns >= ENOUGH_COLUMNS
        return replace(self, groups=("paper", "columns") if is_enough else get_args(FeatureGroup))


Convolution = Literal[
    "gatv2", "sage", "gin", "gcnii", "han", "rgcn", "meirec", "geni", "gcn", "sgc", "gat", "sgformer",
    "tangnn", "tangnn-flc", "tangnn-nai", "tangnn-tai",
]  # fmt: skip


@dataclass(frozen=True)
class NetworkSettings(Options):
    width: int = within(32, 1, 2048)  # d
    heads: int = within(2, 1, 64)
    layers: int = within(5, 1, 64)
    embedding: Literal["lst", "linear", "mlp"] = "lst"
    convolution: Convolution = "gatv2"
    activation: Literal["digraf", "relu", "leaky_relu", "gelu", "sigmoid", "none"] = "digraf"
    grid: int = within(2, 1, 8)  # LST's S
    channels: int = within(8, 4, 256)  # LST's c
    residual: bool = True
    edge_types: bool = True  # an embedding of each edge's type enters its attention
    dropout: float = within(0.0, 0, 0.9)  # of attention weights
    drop_edge: float = within(0.0, 0, 0.9)  # the share of sampled edges that a step leaves out
    drop_features: float = within(0.0, 0, 0.9)  # the share of a node's features that a step zeroes
    pair_norm: bool = False
    top_m: int = within(0, 0, 256)  # each layer also attends to this many similar nodes
    top_m_search: Literal["sorted", "exact"] = "sorted"
    top_m_sample: int | None = within(None, 1)  # how many of them a step reads; null for all
    top_m_gain: float = within(0.0, 0, 1)  # the scale of TANGNN's attention branch at the start
    jumping: bool = False  # the output is an MLP of every layer's embedding
    skip_alpha: float = within(0.3, 0, 1)  # α of Eq. 24; 0 turns skipping off
    skip_beta: float = within(0.0, 0)  # a node's threshold is τ / (1 + β / degree)
    memory_slots: int = within(4, 0, 256)  # K; 0 turns the memory off
    multi_scale: bool = True  # the head also reads the earlier layers
    head: tuple[int, ...] = (128, 64)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        if self.channels % 4:
            raise InputError(f"channels must be a multiple of 4, not {self.channels}.")
        if min(self.head, default=1) < 1:
            raise InputError("Every width in head must be at least 1.")
        if (self.is_tangnn or self.convolution == "sgformer") and self.width % (2 * self.heads):
            raise InputError(
                f"{self.convolution} has two branches, so width must be a multiple of {2 * self.heads}."
            )
        is_foreign = self.activation == "digraf" or self.dropout or self.pair_norm
        if self.is_tangnn and (is_foreign or not self.top_m):
            raise InputError(
                "TANGNN needs a top_m of at least 1, and no digraf, dropout or pair_norm."
            )

    @property
    def is_tangnn(self) -> bool:
        return self.convolution.startswith("tangnn")

    @property
    def pools_its_batch(self) -> bool:
        """Whether a layer takes means over all its nodes, which must then be scored together."""
        return self.pair_norm or self.convolution in ("han", "sgformer")


@dataclass(frozen=True)
class TrainingSettings(Options):
    epochs: int = within(20, 1)
    patience: int = within(10, 1)  # epochs without a better validation result
    batch: int = within(256, 2, 16384)  # seeds in a step, over all workers
    steps_per_epoch: int | None = within(16, 1)  # null makes an epoch one pass
    focus: float = within(
        0.4, 0.01, 1
    )  # the share of training nodes in a pass, drawn towards the top
    other_types: bool = True  # also learn from the efficiency labels of nodes that are no targets
    fanout: int = within(3, 1, 1024)  # neighbours sampled for each node in each layer
    sampler: Literal["own", "pyg"] = "own"  # or PyG's NeighborLoader
    learning_rate: float = within(6e-3, 0, 1)
    schedule: Literal["constant", "cosine"] = "cosine"
    weight_decay: float = within(5e-4, 0)
    margin: float = within(0.5, 0)  # m of Eq. 31
    pointwise: float = within(0.3, 0)  # the weight of each score's own error
    listwise: float = within(1.0, 0)  # β of Eq. 34
    classification: float = within(0.1, 0)  # λ
    head_l2: float = within(0.0, 0)  # γ
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: mixed, on a GPU that can
    validation: float = within(0.1, 0.001, 0.9)  # shares of the labelled targets
    test: float = within(0.1, 0, 0.9)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation + self.test >= 1:
            raise InputError("validation and test must add up to less than 1.")


@dataclass(frozen=True)
class Settings(Options):
    """All that decides a model, given a graph."""

    labels: LabelSettings = field(default_factory=LabelSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    seed: int = within(0, 0, 2**63 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network.top_m and self.training.sampler == "pyg":
            raise InputError(
                "PyG's sampler cannot follow Top-m lists. Leave training.sampler unset."
            )
