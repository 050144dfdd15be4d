"""`musigain explain`."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.graph.store import load_graph
from musigain.labelling.explanation import EXPLAIN_WORK, effects, find_node
from musigain.ranking.model_file import ModelFile
from musigain.storage.location import Location
from musigain_jobs.job import resolve
from musigain_jobs.nightly.store import Store
from musigain_jobs.results.folder import RANKING_FILES, ResultFolder
from musigain_labels import Runtime
from musigain_labels.execution.runtime import Progress


def explain_job(root: Location, text: str, progress: Progress) -> dict[str, Any]:
    """`root` is a run, a night, or a store, which stands for its published night."""
    root = Store(root).published()
    manifest = ResultFolder(root, RANKING_FILES).check("scores.parquet")
    graph, scores = load_graph(root / "graph"), (root / "scores.parquet").read_parquet()
    ranked, runtime = graph.find(scores["id"]), Runtime(progress=progress)
    node = find_node(graph, text, ranked)
    (facts,) = effects(graph, np.array([node]), EXPLAIN_WORK, runtime)
    for row in scores.filter(ranked == node).to_pylist():
        facts |= {name: row.get(name) for name in ("rank", "label_rank", "estimate")}
        facts["of"] = pc.sum(pc.equal(scores["type"], row["type"])).as_py()
    facts["degree"] = int(graph.adjacency.degree[node])
    if "rank" in facts and (file := _model_file(root, manifest)):
        from musigain.ranking.attention import model_view
        from musigain.ranking.model import Model

        facts["model"] = model_view(Model.load(file), graph, node, runtime)
    return facts


def _model_file(root: Location, manifest: dict[str, Any]) -> ModelFile | None:
    """A run holds its model. A night only has its path, and it may since be gone or replaced."""
    if "model" not in manifest:
        return ModelFile.read(root)
    if manifest["model"] is None:
        return None
    try:
        file = ModelFile.read(resolve(str(root / "job.yaml"), {}, []).location("model"))
    except InputError:
        return None
    return file if file.checksum.startswith(manifest["model"]) else None
