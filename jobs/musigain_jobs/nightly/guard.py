"""The guard that keeps a broken export from being published."""

import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from musigain.errors import InputError, RefusedError
from musigain.graph import Graph
from musigain.graph.census import UNTERMINATED, Census, Counts, link_hashes
from musigain.graph.store import load_graph
from musigain.ranking.model_file import ModelFile
from musigain_jobs.nightly.store import Store
from musigain_jobs.report.prose import losses_listed

log = logging.getLogger(__name__)

NIGHTS = 7  # over which small losses add up
LINES_SHOWN = 20

History = list[tuple[str, Counts]]  # nights and their counts, the newest first
Manifest = dict[str, Any]


@dataclass(frozen=True)
class Baseline:
    """What tonight is checked against: the last night, or else a model's training catalogue."""

    name: str
    census: Census
    graph: Graph | None = None
    earlier: History = field(default_factory=list)

    @classmethod
    def of_night(
        cls, store: Store, name: str, manifest: Manifest, graph: Graph, most: float
    ) -> "Baseline":
        is_terminated = manifest.get("guard", {}).get("is_terminated", False)
        census = replace(Census.of(graph), is_terminated=is_terminated)
        return cls(name, census, graph, _nights_before(store, manifest, Counts.of(graph), most))

    @classmethod
    def of_training(cls, model: ModelFile) -> "Baseline":
        """A model of release 0.2.0 has no sample of links, but its run has the whole graph."""
        census = model.provenance.census
        if census.links is None:
            with suppress(InputError):
                of_run = Census.of(load_graph(model.folder.sibling("graph")))
                if (of_run.counts, of_run.ids) == (census.counts, census.ids):
                    census = replace(census, links=of_run.links)
        if census.links is None:
            log.warning("The model has no record of its links, so tonight's cannot be checked.")
        return cls("training", census)

    @property
    def history(self) -> History:
        return [(self.name, self.census.counts), *self.earlier]

    def lost(self, graph: Graph) -> dict[str, Any]:
        """What `graph` no longer has, by type. Of a training catalogue, only net losses are known."""
        if (old := self.graph) is None:
            before, after = self.census, Counts.of(graph)
            nodes, links = _falls(before.nodes, after.nodes), _falls(before.edges, after.edges)
        else:
            nodes = old.node_types.take(~np.isin(old.id_hash, graph.id_hash)).counts()
            links = old.edges.types.take(~np.isin(link_hashes(old), link_hashes(graph))).counts()
        return {"since": self.name, "nodes": nodes, "links": links, "is_net": old is None}

    def check(self, graph: Graph, most: float) -> None:
        if lines := self.census.losses(graph, most):
            raise _looks_broken(f"Since {self.name}", lines)
        is_newly_open = self.census.is_terminated and UNTERMINATED in graph.skipped
        # A file that lost nothing but its final line break is whole.
        if is_newly_open and (lost := losses_listed(self.lost(graph))):
            raise _refusal(
                "the export looks cut off. A file now ends without a line break, and since "
                f"{self.name} the catalogue has lost {lost}."
            )
        counts = Counts.of(graph)
        for nights, (name, then) in enumerate(self.earlier, 2):
            if lines := then.losses(counts, most):
                raise _looks_broken(f"Over the {nights} nights since {name}", lines)


def check(
    graph: Graph, key: str, latest: dict[str, Any], baseline: Baseline | None, most: float
) -> None:
    """Raises RefusedError. `key` identifies tonight, and `latest` is the store's latest.json."""
    if key in latest.get("rolled_back", ()):
        raise _refusal("this very night was rolled back.")
    if baseline:
        baseline.check(graph, most)
    elif latest:
        raise _refusal("no earlier night can be read, to check this export against.")


def record(graph: Graph, baseline: Baseline | None) -> dict[str, Any]:
    """A manifest's `guard`. It carries the earlier nights' counts, so that those may be pruned."""
    earlier = baseline.history[: NIGHTS - 1] if baseline else []
    return {
        "is_terminated": UNTERMINATED not in graph.skipped,
        "earlier": [(name, asdict(counts)) for name, counts in earlier],
    }


def starts_afresh(manifest: Manifest) -> bool:
    """Whether no night before this one counts against later ones."""
    return "guard" in manifest and not manifest["guard"]["earlier"]


def _nights_before(store: Store, manifest: Manifest, counts: Counts, most: float) -> History:
    """Nights of release 0.2.0 have no record of them, so the graphs that remain are counted."""
    found: History = []
    while "guard" not in manifest:
        if not (name := manifest["previous"]) or len(found) == NIGHTS - 1:
            return found
        try:
            manifest = store.night(name).check("graph/nodes.parquet")
            counts, later = Counts.of(load_graph(store.root / name / "graph")), counts
        except InputError:
            return found
        if counts.losses(later, most):  # the later night was forced, and so began a baseline
            return found
        found.append((name, counts))
    found += [(name, Counts(**kept)) for name, kept in manifest["guard"]["earlier"]]
    return found[: NIGHTS - 1]


def _falls(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    return {name: fall for name in before if (fall := before[name] - after.get(name, 0)) > 0}


def _looks_broken(heading: str, lines: list[str]) -> RefusedError:
    listed = "".join(f"\n  {line}" for line in lines[:LINES_SHOWN])
    return _refusal(f"the export looks broken. {heading}:{listed}")


def _refusal(reason: str) -> RefusedError:
    return RefusedError(
        f"{reason}\nTo publish all the same, and start a new baseline, pass --force."
    )
