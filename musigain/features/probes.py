"""What a few searches say about each node's loss."""

import numpy as np

from musigain.features.structure import around
from musigain_labels import Adjacency
from musigain_labels.compiled import Array

PARTS = ("loss", "own", "others")
LEAST_SPREAD = 0.01
TRIMMED = 0.1  # from each end
CHUNK = 1 << 15  # nodes


def log_loss(loss: Array, nodes: int) -> Array:
    """log(1 + loss), less the log N that every loss grows by, so that graph sizes compare."""
    return np.log1p(np.maximum(loss, 0)) - np.log(nodes)


def probe_features(loss: Array, graph: Adjacency) -> dict[str, Array]:
    """Summaries over probes of [probes, 2, nodes] own and others, and of their sum.

    Most are differences, which scaling then makes large enough to learn from.
    """
    features = {}
    for part, (mean, median, trimmed, spread, share) in zip(PARTS, _summaries(loss), strict=True):
        features[f"probe {part} mean"] = mean
        features[f"probe {part} median"] = median - mean
        features[f"probe {part} trimmed mean"] = trimmed - mean
        features[f"probe {part} spread"] = spread
        if part == "others":
            features["share of probes that it lengthens"] = share
    own = features["probe own mean"]
    nearby, best_nearby = around(graph, own)
    return features | {
        "probe loss over own": features["probe loss mean"] - own,
        "neighbours' mean own": nearby - own,
        "neighbours' greatest own": best_nearby - own,
    }


def bare_estimates(loss: Array) -> dict[str, Array]:
    """The untrained ways to rank by the probes, which a model has to beat."""
    summaries = zip(("mean", "median", "trimmed mean"), _summaries(loss)[0], strict=False)
    return {f"probes' {name}": values for name, values in summaries}


def _summaries(loss: Array) -> Array:
    """[PARTS; mean, median, trimmed mean, relative spread, share above 0; nodes]."""
    nodes = loss.shape[2]
    chunks = (loss[:, :, start : start + CHUNK] for start in range(0, nodes, CHUNK))
    return np.concatenate([_summarise(chunk, nodes) for chunk in chunks], axis=2)


def _summarise(loss: Array, nodes: int) -> Array:
    own, others = np.ascontiguousarray(loss.transpose(1, 2, 0))
    parts, count = np.sort([own + others, own, others]), len(loss)
    cuts = 0, (count - 1) // 2, int(TRIMMED * count)
    means = [parts[..., cut : count - cut].mean(-1, np.float64) for cut in cuts]
    spread = np.log(LEAST_SPREAD + parts.std(-1) / np.maximum(means[0], 1e-9))
    return np.stack(
        [*(log_loss(mean, nodes) for mean in means), spread, (parts > 0).mean(-1)], axis=1
    )
