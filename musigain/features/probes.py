"""What a few searches say about each node's loss."""

import numpy as np

from musigain_labels.compiled import Array

TRIMMED = 0.1  # from each end
CHUNK = 1 << 15  # nodes


def log_loss(loss: Array, nodes: int) -> Array:
    """log(1 + loss), less the log N that every loss grows by, so that graph sizes compare."""
    return np.log1p(np.maximum(loss, 0)) - np.log(nodes)


def probe_features(loss: Array) -> dict[str, Array]:
    """Summaries over probes of [probes, 2, nodes] own and others, and of their sum."""
    summaries, features = _summaries(loss), {}
    for part, (mean, median, trimmed) in zip(("loss", "own", "others"), summaries, strict=True):
        # As differences from the mean, which scaling then makes large enough to learn from.
        features[f"probe {part} mean"] = mean
        features[f"probe {part} median"] = median - mean
        features[f"probe {part} trimmed mean"] = trimmed - mean
    return features


def bare_estimates(loss: Array) -> dict[str, Array]:
    """The untrained ways to rank by the probes, which a model has to beat."""
    summaries = zip(("mean", "median", "trimmed mean"), _summaries(loss)[0], strict=True)
    return {f"probes' {name}": values for name, values in summaries}


def _summaries(loss: Array) -> Array:
    """[loss, own or others; mean, median or trimmed mean; nodes], as log losses."""
    nodes = loss.shape[2]
    chunks = [_summarise(loss[:, :, start : start + CHUNK]) for start in range(0, nodes, CHUNK)]
    return log_loss(np.concatenate(chunks, axis=2), nodes)


def _summarise(loss: Array) -> Array:
    own, others = np.ascontiguousarray(loss.transpose(1, 2, 0))
    parts, count = np.sort([own + others, own, others]), len(loss)
    cuts = 0, (count - 1) // 2, int(TRIMMED * count)
    return np.stack([parts[..., cut : count - cut].mean(-1, np.float64) for cut in cuts], axis=1)
