"""A catalogue's counts and a sample of its ids, against which a broken export shows."""

from dataclasses import dataclass

import numpy as np

from musigain.graph import Graph

IDS_PER_TYPE = 256
FEWEST_LOST = 5  # a smaller loss is plausible, unless it is everything


@dataclass(frozen=True)
class Census:
    nodes: dict[str, int]
    edges: dict[str, int]
    features: dict[str, int]  # the nodes that have a value
    ids: dict[str, str]  # by type: the lowest hashes of its ids, in hexadecimal

    @classmethod
    def of(cls, graph: Graph) -> "Census":
        counts = graph.node_types.counts()
        hashes = graph.id_hash[np.lexsort((graph.id_hash, graph.node_types.codes))].astype("<u8")
        by_type = np.split(hashes, np.cumsum(list(counts.values()))[:-1])
        samples = (of_type[:IDS_PER_TYPE].tobytes().hex() for of_type in by_type)
        return cls(
            counts,
            graph.edges.types.counts(),
            _filled(graph),
            dict(zip(counts, samples, strict=True)),
        )

    def losses(self, graph: Graph, most: float) -> list[str]:
        """A line for each type of which `graph` has lost more than the share `most`."""

        def is_implausible(before: int, after: float) -> bool:
            return before - after > most * before and (after == 0 or before - after >= FEWEST_LOST)

        lines, nodes, present = [], graph.node_types.counts(), np.sort(graph.id_hash)
        for kind, old, new in (
            ("values of the feature", self.features, _filled(graph)),
            ("nodes of type", self.nodes, nodes),
            ("edges of type", self.edges, graph.edges.types.counts()),
        ):
            lines += [
                f"{kind} {name!r} fell from {count:,} to {new.get(name, 0):,}"
                for name, count in old.items()
                if is_implausible(count, new.get(name, 0))
            ]
        for name, count in self.nodes.items():
            sample = np.frombuffer(bytes.fromhex(self.ids[name]), "<u8")
            share = np.mean(present.take(present.searchsorted(sample), mode="clip") == sample)
            if is_implausible(count, share * count) and not is_implausible(
                count, nodes.get(name, 0)
            ):
                lines.append(
                    f"about {1 - share:.0%} of the ids of type {name!r} are gone or changed"
                )
        return lines


def _filled(graph: Graph) -> dict[str, int]:
    return {name: int(np.isfinite(v).any(axis=1).sum()) for name, v in graph.features.items()}
