"""Features from the probes: a few searches, each of which estimates every node's efficiency loss."""

from typing import NamedTuple

import numpy as np

from musigain.features.structure import ByNode, neighbour_mean_max, neighbour_sum
from musigain_labels import Adjacency, Probes
from musigain_labels.execution.jit import Array
from musigain_labels.metrics.efficiency.probes import FAR

LEAST_SPREAD = 0.01
TRIMMED = 0.1  # from each end
CHUNK = 1 << 15  # nodes
NEAR = 3  # shorter distances to a probe count as this, since they are an accident of sampling
RIDGE, WEAK_RIDGE = 0.3, 0.03
ESTIMATES = ("calibrated mean", "mean", "median", "trimmed mean")


class Landmarks(NamedTuple):
    """A probe's landmark is its first source. This describes the probes, not the nodes."""

    profile: Array  # as in `Probes`
    weights: Array  # [2, probes]: calibrated with RIDGE, and with WEAK_RIDGE
    is_trained_on: Array  # whether each is still the node that the model learned from
    nodes: int  # in the graph

    @classmethod
    def of(cls, probes: Probes, is_trained_on: Array) -> "Landmarks":
        return cls(probes.profile, _calibrate(probes), is_trained_on, len(probes.distance))


def log_loss(loss: Array, nodes: int) -> Array:
    """log(1 + loss), less the log N that every loss grows by, so that graph sizes compare."""
    return np.log1p(np.maximum(loss, 0)) - np.log(nodes)


def label_log_loss(label: Array, nodes: int) -> Array:
    return log_loss(label * nodes * (nodes - 1), nodes)


def nearness(distance: Array, profile: Array) -> Array:
    """[nodes, probes]: 1/d to the nodes that each landmark stands for, with d at least NEAR."""
    depth = profile @ np.arange(profile.shape[1]) / profile.sum(axis=1)
    steps = distance + depth.astype(np.float32)
    return np.divide(distance < FAR, np.maximum(steps, NEAR, out=steps), out=steps)


def _calibrate(probes: Probes) -> Array:
    """Weights that correct for where the probes fell, by the regression estimator of survey sampling.

    Weighted, the probes are on average as near to each landmark as all nodes are.
    """
    reached = probes.distance[probes.distance[:, 0] < FAR]
    everywhere = nearness(reached[:: -(-len(reached) // (16 * CHUNK))], probes.profile)
    mean, variance = everywhere.mean(0, np.float64), everywhere.var(0, np.float64).mean()
    excess = nearness(probes.distance[probes.sources[:, 0]], probes.profile) - mean
    count = len(excess)
    covariance, identity = excess.T @ excess / count, max(variance, 1e-9) * np.eye(count)
    weights = np.array(
        [
            1 - excess @ np.linalg.solve(covariance + ridge * identity, excess.mean(axis=0))
            for ridge in (RIDGE, WEAK_RIDGE)
        ]
    )
    return weights / weights.sum(axis=1, keepdims=True)


def summarise(loss: Array, landmarks: Landmarks) -> ByNode:
    """Statistics over the probes. `loss` is [probes, 2, nodes]: the `own` part, then `others`."""
    summaries: ByNode = {}
    for start in range(0, loss.shape[2], CHUNK):
        for name, values in _summarise(loss[:, :, start : start + CHUNK], landmarks).items():
            if start == 0:
                summaries[name] = np.empty(loss.shape[2], np.float32)
            summaries[name][start : start + CHUNK] = values
    return summaries


def _summarise(loss: Array, landmarks: Landmarks) -> ByNode:
    own, others = np.ascontiguousarray(loss.transpose(1, 2, 0))
    parts, count = np.stack([own + others, own, others]), len(loss)
    calibrated = parts[1:] @ landmarks.weights.T
    # Negative weights can make a part negative, which a loss cannot be.
    calibrated = np.concatenate([np.maximum(calibrated, 0).sum(0, keepdims=True), calibrated])
    parts.sort()
    cuts = {"mean": 0, "median": (count - 1) // 2, "trimmed mean": int(TRIMMED * count)}
    levels = {
        name: parts[..., cut : count - cut].mean(-1, np.float64) for name, cut in cuts.items()
    }
    levels |= {"calibrated mean": calibrated[..., 0], "loose mean": calibrated[..., 1]}
    spread = np.log(LEAST_SPREAD + parts.std(-1) / np.maximum(levels["mean"], 1e-9))
    summaries = {"share lengthened": (parts[2] > 0).mean(-1)}
    for index, part in enumerate(("loss", "own", "others")):
        summaries[f"{part} spread"] = spread[index]
        for name, values in levels.items():
            summaries[f"{part} {name}"] = log_loss(values[index], landmarks.nodes)
    for share in (0, 0.25, 0.75, 0.9, 0.98, 1):
        quantile = parts[0, :, int(share * (count - 1))]
        summaries[f"loss at {share:.0%}"] = log_loss(quantile, landmarks.nodes)
    return summaries


def bare_estimates(measures: ByNode) -> ByNode:
    """The untrained ways to rank by the probes, which a model has to beat."""
    return {f"probes' {name}": measures[f"loss {name}"] for name in ESTIMATES}


def probe_features(graph: Adjacency, measures: ByNode, landmarks: Landmarks) -> ByNode:
    """Most are differences between close estimates, which are only visible once standardised."""
    loss, own, others = (measures[f"{part} calibrated mean"] for part in ("loss", "own", "others"))
    features = {"loss": loss, "own": own, "others": others, "loss over own": loss - own}
    for name, values in measures.items():
        if name.endswith("spread") or name == "share lengthened":
            features[name] = values
        elif "calibrated" not in name and name.startswith(("loss ", "own ", "others ")):
            features[name] = values - features[name.split()[0]]
            if name.startswith("others "):
                features[f"{name} as a share"] = np.exp(values - loss) - np.exp(others - loss)
    features["others as a share"] = np.exp(others - loss)
    # Each node that is cut off loses about as much as the removed node itself.
    features["own and cut off"] = own + np.log1p(measures["cut off"]) - loss
    for name in ("own", "loss", "others", "others as a share"):
        mean, greatest = neighbour_mean_max(graph, features[name])
        features[f"neighbours' mean {name}"] = mean - features[name]
        features[f"neighbours' greatest {name}"] = greatest - features[name]
    return features | _nearby(graph, measures, landmarks)


def _nearby(graph: Adjacency, measures: ByNode, landmarks: Landmarks) -> ByNode:
    """The share of probes that fell near the node, and its `own` loss without that sampling noise."""
    distance, degree = measures["distance"], measures["degree"]
    features = {
        f"share within {steps}": np.sqrt((distance <= steps).mean(axis=1, dtype=np.float32))
        for steps in range(1, NEAR + 2)
    }
    far = landmarks.profile[0].sum() * nearness(distance, landmarks.profile).mean(axis=1)
    near = degree * (1 - 1 / NEAR) + neighbour_sum(graph, degree - 1) * (1 / 2 - 1 / NEAR)
    for name, own in (("own without luck", far), ("own with near nodes counted", far + near)):
        change = log_loss(2 * own, landmarks.nodes) - measures["own calibrated mean"]
        features[name] = np.where(far > 0, change, np.nan)
    return features


def landmark_features(distance: Array, landmarks: Landmarks) -> Array:
    """Each node's position. Nearby nodes share the probes' error, so the network can correct it."""
    position = nearness(distance, landmarks.profile)
    mean = position.mean(axis=1, keepdims=True)
    position /= np.where(mean > 0, mean, np.nan)
    position[:, ~landmarks.is_trained_on] = np.nan
    return position
