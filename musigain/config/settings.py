"""Every option, declared once beside its meaning. A job file has the same sections and names."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Annotated, Any, Literal, Self, get_args

from musigain.config.options import Count, NonNegative, Options, Range, Seed, Share
from musigain.errors import InputError, unknown

Metric = Literal["efficiency", "spectrum", "connectivity"]


@dataclass(frozen=True)
class LabelSettings(Options):
    metric: Literal[Metric, "combined"] = "efficiency"
    sources: Annotated[int, Range(2)] | Literal["auto", "all"] = "auto"  # of efficiency
    order: Literal[1, 4] = 4  # of the spectrum
    weights: dict[str, NonNegative] = field(default_factory=dict)  # of `combined`; 1 unless given

    def __post_init__(self) -> None:
        super().__post_init__()
        if others := self.weights.keys() - get_args(Metric):
            raise unknown("metric", min(others), get_args(Metric), " to combine")
        object.__setattr__(self, "weights", dict.fromkeys(get_args(Metric), 1.0) | self.weights)
        if not 0 < sum(self.weights.values()) < inf:
            raise InputError("weights must add up to a finite number above 0.")

    @property
    def measure(self) -> dict[str, Any]:
        """The options that say what the labels measure, as opposed to how precisely."""
        return {"metric": self.metric, "order": self.order, "weights": self.weights}


FeatureGroup = Literal["paper", "columns", "structure", "probes"]
GroupOrAuto = Literal[FeatureGroup, "auto"]
ALL_GROUPS = get_args(FeatureGroup)
ENOUGH_COLUMNS = 100


@dataclass(frozen=True)
class FeatureSettings(Options):
    groups: GroupOrAuto | tuple[GroupOrAuto, ...] = ALL_GROUPS
    # Probes estimate the labels directly, so more would raise accuracy without any learning.
    probes: Annotated[int, Range(2, 64)] = 64
    landmarks: bool = True  # each probe's distance, which ties the model to its catalogue
    name_buckets: Annotated[int, Range(1, 1024)] = 16  # for the hashed character trigrams of a name

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.groups, str):
            object.__setattr__(self, "groups", (self.groups,))
        if self.groups == ("auto",):
            return
        if "auto" in self.groups:
            raise InputError("groups must be either auto or a list of groups, not both.")
        if not set(self.groups) - {"columns"}:
            raise InputError("groups must hold at least one of paper, structure and probes.")

    def given(self, columns: int) -> Self:
        """Resolves `auto`: every group, unless the nodes have enough feature columns of their own."""
        if self.groups != ("auto",):
            return self
        is_enough = columns >= ENOUGH_COLUMNS
        return replace(self, groups=("paper", "columns") if is_enough else ALL_GROUPS)


Convolution = Literal[
    "gatv2", "sage", "gin", "gcnii", "han", "rgcn", "meirec", "geni", "gcn", "sgc", "gat", "sgformer",
    "tangnn", "tangnn-flc", "tangnn-nai", "tangnn-tai",
]  # fmt: skip


@dataclass(frozen=True)
class NetworkSettings(Options):
    width: Annotated[int, Range(1, 2048)] = 32  # d
    heads: Annotated[int, Range(1, 64)] = 2
    layers: Annotated[int, Range(1, 64)] = 5
    embedding: Literal["lst", "linear", "mlp"] = "lst"
    convolution: Convolution = "gatv2"
    activation: Literal["digraf", "relu", "leaky_relu", "gelu", "sigmoid", "none"] = "digraf"
    grid: Annotated[int, Range(1, 8)] = 2  # LST's S
    channels: Annotated[int, Range(4, 256)] = 8  # LST's c
    residual: bool = True
    edge_types: bool = True  # an embedding of each edge's type enters its attention
    dropout: Annotated[float, Range(0, 0.9)] = 0.0  # of attention weights
    drop_edge: Annotated[float, Range(0, 0.9)] = (
        0.0  # the share of sampled edges that a step leaves out
    )
    drop_features: Annotated[float, Range(0, 0.9)] = (
        0.0  # the share of a node's features that a step zeroes
    )
    pair_norm: bool = False
    top_m: Annotated[int, Range(0, 256)] = 0  # each layer also attends to this many similar nodes
    top_m_search: Literal["sorted", "exact"] = "sorted"
    top_m_sample: Count | None = None  # how many of them a step reads; null for all
    top_m_gain: Share = 0.0  # the scale of TANGNN's attention branch at the start
    jumping: bool = False  # the output is an MLP of every layer's embedding
    skip_alpha: Share = 0.3  # α of Eq. 24; 0 turns skipping off
    skip_beta: NonNegative = 0.0  # a node's threshold is τ / (1 + β / degree)
    memory_slots: Annotated[int, Range(0, 256)] = 4  # K; 0 turns the memory off
    multi_scale: bool = True  # the head also reads the earlier layers
    head: tuple[Count, ...] = (128, 64)  # the widths of its hidden layers

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        if self.channels % 4:
            raise InputError(f"channels must be a multiple of 4, not {self.channels}.")
        if (self.is_tangnn or self.convolution == "sgformer") and self.width % (2 * self.heads):
            raise InputError(
                f"{self.convolution} has two branches, so width must be a multiple of {2 * self.heads}."
            )
        has_other_parts = self.activation == "digraf" or self.dropout or self.pair_norm
        if self.is_tangnn and (has_other_parts or not self.top_m):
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
    epochs: Count = 20
    patience: Count = 10  # epochs without a better validation result
    batch: Annotated[int, Range(2, 16384)] = 256  # seeds in a step, over all workers
    steps_per_epoch: Count | None = 16  # null makes an epoch one pass
    # The share of training nodes in a pass. Those with high labels are drawn more often.
    focus: Annotated[float, Range(0.01, 1)] = 0.4
    other_types: bool = True  # also learn from the efficiency labels of nodes that are no targets
    fanout: Annotated[int, Range(1, 1024)] = 3  # neighbours sampled for each node in each layer
    sampler: Literal["own", "pyg"] = "own"  # or PyG's NeighborLoader
    learning_rate: Share = 6e-3
    schedule: Literal["constant", "cosine"] = "cosine"
    weight_decay: NonNegative = 5e-4
    margin: NonNegative = 0.5  # m of Eq. 31
    pointwise: NonNegative = 0.3  # the weight of each score's own error
    listwise: NonNegative = 1.0  # β of Eq. 34
    classification: NonNegative = 0.1  # λ
    head_l2: NonNegative = 0.0  # γ
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: mixed, on a GPU that can
    validation: Annotated[float, Range(0.001, 0.9)] = 0.1  # shares of the labelled targets
    test: Annotated[float, Range(0, 0.9)] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation + self.test >= 1:
            raise InputError("validation and test must add up to less than 1.")


@dataclass(frozen=True)
class Settings(Options):
    """Everything that decides a model, given a graph. Its repr is part of the keys of results."""

    labels: LabelSettings = field(default_factory=LabelSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network.top_m and self.training.sampler == "pyg":
            raise InputError(
                "PyG's sampler cannot follow Top-m lists. Leave training.sampler unset."
            )
