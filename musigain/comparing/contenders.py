"""Everything that `--against` can name: contenders and groups, for ranking and for the tasks."""

from typing import Any, NamedTuple

from musigain.config.presets import (
    BASELINES,
    ENCODERS,
    TANGNN_PEERS,
    TANGNN_VARIANTS,
    preset_settings,
)
from musigain.config.settings import Settings
from musigain.errors import InputError, unknown
from musigain.features.probes import ESTIMATES
from musigain.graph import Names, as_tuple


class Contender(NamedTuple):
    """Any contender can rank. One that has an encoder's name can also learn a task."""

    name: str
    changes: dict[str, Any]  # to the job's settings
    kind: str = "network"  # or "trees", or "untrained"


def _encoders(*names: str) -> list[Contender]:
    return [_network(name, **ENCODERS[name]) for name in names]


def _network(name: str, **changes: Any) -> Contender:
    return Contender(name, {"network": changes})


def _features(*groups: str, **changes: Any) -> dict[str, Any]:
    return {"features": {"groups": groups, **changes}}


def _on_paper_features(contender: Contender) -> Contender:
    name, changes, kind = contender
    return Contender(f"{name} (paper features)", changes | _features("paper"), kind)


MUSIGAIN = Contender("MUSIGAIN", {})
LEARNERS = [*_encoders(*BASELINES), Contender("trees", {}, "trees")]
UNTRAINED = ("degree", "betweenness", "pagerank", *(f"probes' {name}" for name in ESTIMATES))

GROUPS: dict[str, list[Contender]] = {
    "untrained": [Contender(name, {}, "untrained") for name in UNTRAINED],
    "learners": LEARNERS,
    "paper-features": list(map(_on_paper_features, [MUSIGAIN, *LEARNERS])),
    "variants": _encoders(*TANGNN_VARIANTS),
    "peers": _encoders(*TANGNN_PEERS, "graphsage", "gin"),
    "top-m": _encoders("musigain-top-m", *TANGNN_VARIANTS),
    "tangnn-peers": _encoders(*TANGNN_PEERS),
    "components": [
        _network("no LST", embedding="linear"),
        _network("relu", activation="relu"),
        _network("no skipping", skip_alpha=0),
        _network("no memory", memory_slots=0),
        _network("no multi-scale head", multi_scale=False),
        _network("no edge types", edge_types=False),
        _network("no residuals", residual=False),
        Contender("no listwise loss", {"training": {"listwise": 0}}),
        Contender("no type loss", {"training": {"classification": 0}}),
        Contender("no pointwise loss", {"training": {"pointwise": 0}}),
        Contender("no labels of other types", {"training": {"other_types": False}}),
    ],
    "activations": [
        _network(name, activation=name) for name in ("sigmoid", "relu", "leaky_relu", "gelu")
    ],
    "alpha": [_network(f"alpha {alpha}", skip_alpha=alpha) for alpha in (0.1, 0.5, 0.7)],
    "depth": [_network(f"depth {layers}", layers=layers) for layers in (1, 2, 4, 6, 8)],
    "fanout": [Contender(f"fanout {k}", {"training": {"fanout": k}}) for k in (1, 5, 10)],
    "features": [
        _on_paper_features(MUSIGAIN),
        Contender("no probes", _features("paper", "columns", "structure")),
        Contender("no structure", _features("paper", "columns", "probes")),
        Contender("no paper features", _features("columns", "structure", "probes")),
        Contender("no landmarks", {"features": {"landmarks": False}}),
    ],
}
CONTENDERS = {c.name: c for group in ([MUSIGAIN], *GROUPS.values()) for c in group}

# `baselines` is the standard set of methods for the problem being compared.
RANKING_BASELINES = ("untrained", "learners", "paper-features")
TASK_BASELINES = ("variants", "peers")
ABLATIONS = ("components", "activations", "alpha", "depth", "fanout", "features")


def ranker_settings(against: Names, settings: Settings) -> dict[str, Settings]:
    """By contender, with MUSIGAIN first. A contender's own changes override `settings`."""
    names = _expand(("MUSIGAIN", *as_tuple(against)), RANKING_BASELINES, "MUSIGAIN")
    return {name: settings.updated(CONTENDERS[name].changes) for name in names}


def encoder_settings(against: Names, task: str, options: dict[str, Any]) -> dict[str, Settings]:
    """By contender. `options` override the defaults of each encoder and of the task."""
    contenders = {}
    for name in _expand(as_tuple(against), TASK_BASELINES, "musigain"):
        if name not in ENCODERS:
            raise InputError(f"{name!r} can only rank nodes, so it cannot be compared on a task.")
        default = preset_settings("default", name, task)
        # Setting top_m must not give a Top-m branch to an encoder that has none.
        kept = {} if default.network.top_m else {"top_m": 0}
        contenders[name] = default.updated(options).updated({"network": kept})
    if not contenders:
        raise InputError("A comparison on a task needs at least one encoder.")
    return contenders


def _expand(names: tuple[str, ...], baselines: tuple[str, ...], own_name: str) -> tuple[str, ...]:
    """The contenders that these names stand for, each once. `own_name` is MUSIGAIN's in the results."""
    groups = {name: [contender.name for contender in group] for name, group in GROUPS.items()}
    known = {
        "baselines": [name for group in baselines for name in groups[group]],
        "ablations": [name for group in ABLATIONS for name in groups[group]],
        **groups,
        **{name: [name] for name in CONTENDERS},
        "MUSIGAIN": [own_name],
        "musigain": [own_name],
    }
    for name in names:
        if name not in known:
            raise unknown("contender or group", name, known)
    return as_tuple([member for name in names for member in known[name]])
