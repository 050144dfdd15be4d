"""Everything that `compare` can run, by name and by group."""

from typing import Any, NamedTuple

from musigain.config.presets import BASELINES, ENCODERS, TANGNN_PEERS, TANGNN_VARIANTS
from musigain.errors import unknown
from musigain.features.probes import ESTIMATES


class Contender(NamedTuple):
    name: str
    changes: dict[str, Any]  # to the job's settings
    kind: str = "network"  # or trees, or the name of a ranking that needs no training


def _network(name: str, **changes: Any) -> Contender:
    return Contender(name, {"network": changes})


def _features(*groups: str, **changes: Any) -> dict[str, Any]:
    return {"features": {"groups": groups, **changes}}


def _on_paper_features(contender: Contender) -> Contender:
    name, changes, kind = contender
    return Contender(f"{name} (paper features)", changes | _features("paper"), kind)


MUSIGAIN = Contender("MUSIGAIN", {})
LEARNERS = [
    *(_network(name, **changes) for name, changes in BASELINES.items()),
    Contender("trees", {}, "trees"),
]
UNTRAINED = ("degree", "betweenness", "pagerank", *(f"probes' {name}" for name in ESTIMATES))

GROUPS: dict[str, list[Contender]] = {
    "untrained": [Contender(name, {}, name) for name in UNTRAINED],
    "learners": LEARNERS,
    "paper-features": list(map(_on_paper_features, [MUSIGAIN, *LEARNERS])),
    "top-m": [_network(name, **ENCODERS[name]) for name in ("musigain-top-m", *TANGNN_VARIANTS)],
    "tangnn-peers": [_network(name, **changes) for name, changes in TANGNN_PEERS.items()],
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
UNIONS = {
    "baselines": ("untrained", "learners", "paper-features"),
    "ablations": ("components", "activations", "alpha", "depth", "fanout", "features"),
}


def choose(names: tuple[str, ...]) -> list[Contender]:
    """MUSIGAIN, then each of these groups or contenders, once."""
    known = {c.name: [c] for group in ([MUSIGAIN], *GROUPS.values()) for c in group}
    groups = {name: [c for part in parts for c in GROUPS[part]] for name, parts in UNIONS.items()}
    known = groups | GROUPS | known
    for name in names:
        if name not in known:
            raise unknown("baseline, ablation or group", name, known)
    return list({c.name: c for name in ("MUSIGAIN", *names) for c in known[name]}.values())
