"""Named changes to the settings: presets, encoders, and the defaults of each task."""

from typing import Any

from musigain.config.options import merged
from musigain.config.settings import Settings
from musigain.errors import InputError, unknown

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "labels": {"sources": 100},
        "features": {"groups": ("paper",), "name_buckets": 64},
        "network": {
            "width": 256,
            "heads": 8,
            "layers": 4,
            "grid": 4,
            "channels": 32,
            "residual": False,
            "edge_types": False,
            "multi_scale": False,
            "head": (256, 128),
        },
        "training": {
            "epochs": 200,
            "patience": 20,
            "batch": 256,
            "steps_per_epoch": None,
            "focus": 1,
            "other_types": False,
            "fanout": 3,
            "pointwise": 0,
            "learning_rate": 1e-3,
            "schedule": "constant",
        },
    },
    "deep": {"network": {"layers": 6}},
}


# The baselines of §5.3 and §7.1 keep the preset's width, residual connections and head.
PLAIN = {
    "layers": 4,
    "embedding": "linear",
    "activation": "relu",
    "edge_types": False,
    "skip_alpha": 0,
    "memory_slots": 0,
    "multi_scale": False,
    "top_m": 0,
}
SCORES = PLAIN | {"convolution": "geni", "activation": "none", "residual": False, "head": ()}
BASELINES: dict[str, dict[str, Any]] = {
    "gcnii": PLAIN | {"convolution": "gcnii", "residual": False},  # it has its own residual
    "graphsage": PLAIN | {"convolution": "sage"},
    "gin": PLAIN | {"convolution": "gin"},
    "gatv2": PLAIN,
    "gatv2-deep": PLAIN | {"layers": 6},
    "gatv2-pairnorm": PLAIN | {"pair_norm": True},
    "gatv2-dropedge": PLAIN | {"drop_edge": 0.2},
    "han": PLAIN | {"convolution": "han", "layers": 2},
    "r-gcn": PLAIN | {"convolution": "rgcn", "layers": 2},
    "meirec": PLAIN | {"convolution": "meirec", "layers": 2},
    "geni": SCORES | {"embedding": "mlp", "layers": 2, "width": 4, "heads": 4},
    "multiimport": SCORES | {"embedding": "mlp", "layers": 1, "width": 1, "heads": 1},
}
SHALLOW = PLAIN | {"layers": 2, "residual": False}
TANGNN = SHALLOW | {"convolution": "tangnn", "top_m": 30, "top_m_sample": 10}
TANGNN_VARIANTS: dict[str, dict[str, Any]] = {
    "tangnn": TANGNN,
    "tangnn-lc": TANGNN | {"jumping": True},
    **{name: TANGNN | {"convolution": name} for name in ("tangnn-flc", "tangnn-nai", "tangnn-tai")},
}
# The TANGNN paper's baselines, which also include GraphSAGE and GIN.
TANGNN_PEERS: dict[str, dict[str, Any]] = {
    "gcn": SHALLOW | {"convolution": "gcn"},
    "sgc": SHALLOW | {"convolution": "sgc", "activation": "none"},
    "gat": SHALLOW | {"convolution": "gat"},
    "jk-net": SHALLOW | {"convolution": "gcn", "jumping": True},
    "sgformer": SHALLOW | {"convolution": "sgformer", "activation": "none"},
}
ENCODERS: dict[str, dict[str, Any]] = {
    "musigain": {},
    "musigain-top-m": {"top_m": 30, "top_m_sample": 3},
    **BASELINES,
    **TANGNN_VARIANTS,
    **TANGNN_PEERS,
}


# Shared by every task. It overrides the encoder's own settings, so that all encoders train alike.
PREDICTION: dict[str, dict[str, Any]] = {
    "features": {"groups": "auto"},
    "network": {"width": 64, "layers": 2, "residual": False, "head": (64,)},
    "training": {
        "epochs": 15,
        "steps_per_epoch": 8,
        "batch": 512,
        "fanout": 10,
        "learning_rate": 3e-3,
        "weight_decay": 0,
    },
}
TASK_ENCODER = "tangnn"
TASKS: dict[str, dict[str, dict[str, Any]]] = {
    "node-classification": {"network": {"drop_features": 0.8}, "training": {"weight_decay": 5e-4}},
    "link-prediction": {"network": {"drop_features": 0.5}},
    "edge-classification": {
        "features": {"groups": ("paper", "columns", "structure")},
        "training": {"steps_per_epoch": 16},
    },
    "graph-regression": {
        "features": {"groups": ("paper", "columns")},
        "network": {"top_m_gain": 1},
        "training": {"epochs": 4, "steps_per_epoch": 256, "batch": 128, "learning_rate": 8e-3},
    },
}


def preset_changes(preset: str, encoder: str, task: str | None = None) -> dict[str, Any]:
    for kind, name, known in (("preset", preset, PRESETS), ("encoder", encoder, ENCODERS)):
        if name not in known:
            raise unknown(kind, name, known)
    changes = merged(PRESETS[preset], {"network": ENCODERS[encoder]})
    if task is None:
        return changes
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    if preset != "default":
        raise InputError(f"Presets are for ranking, and {task} has settings of its own.")
    return merged(merged(changes, PREDICTION), TASKS[task])


def preset_settings(preset: str, encoder: str = "musigain", task: str | None = None) -> Settings:
    return Settings().updated(preset_changes(preset, encoder, task))
