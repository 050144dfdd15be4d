"""Results as sentences and rows, which the terminal, text files and pages share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from musigain.comparing.summary import summarise
from musigain.graph import Graph
from musigain.graph.census import UNTERMINATED
from musigain.storage.metadata import description

Rows = tuple[str, Sequence[str], Sequence[Sequence[object]]]  # a title, headers and rows

NAMES_SHOWN, TYPES_SHOWN, CHANGES_SHOWN = 3, 6, 10
HEADINGS = {
    "entered": "Entered the top 5%",
    "left": "Left the top 5%",
    "rose": "Rose",
    "fell": "Fell",
}


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def called(node: Mapping[str, Any]) -> str:
    return " ".join((node["name"] or node["id"]).splitlines())


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(by_type: Mapping[str, int]) -> str:
    """As in "214 songs and 12 albums"."""

    def plural(noun: str) -> str:
        if noun.endswith("y") and noun[-2:-1] not in "aeiou":
            return f"{noun[:-1]}ies"
        return noun if noun.endswith("s") else f"{noun}s"

    return listed([f"{n:,} {name if n == 1 else plural(name)}" for name, n in by_type.items()])


def some(nodes: Sequence[Mapping[str, Any]]) -> str:
    more = [f"{len(nodes) - NAMES_SHOWN:,} more"] if len(nodes) > NAMES_SHOWN else []
    return listed([*map(called, nodes[:NAMES_SHOWN]), *more])


def explanation(facts: Mapping[str, Any]) -> str:
    lines = [
        f"{facts['name']} ({facts['type']}, id {facts['id']}) has {counted({'link': facts['degree']})}."
    ]
    if "rank" in facts:
        measured = f" By its label it is {facts['label_rank']:,}." if facts["label_rank"] else ""
        lines.append(f"It ranks {facts['rank']:,} of {facts['of']:,}.{measured}")
    else:
        lines.append("It is not among the ranked nodes.")
    for verb, key in (("cuts off", "cuts_off"), ("lengthens paths to", "lengthens")):
        if by_type := facts[key]["by_type"]:
            names = facts[key]["names"]
            such = "such as " if sum(by_type.values()) > len(names) else "namely "
            lines.append(f"Its removal {verb} {counted(by_type)}, {such}{listed(names)}.")
    if link := facts["link"]:
        lines.append(
            f"{facts['others_share']:.0%} of its loss is to other nodes' paths "
            f"(from {facts['sources']:,} sources), "
            f"and {link['share']:.0%} of that runs over its link to {link['name']} ({link['type']})."
        )
    elif not facts["others_share"] and not facts["cuts_off"]["by_type"]:
        lines.append("Its removal lengthens no path that was tried: it is at most central.")
    if facts["rests_on_link"]:
        lines.append("Its rank rests on that one link. Check that it is right.")
    if view := facts.get("model"):
        names = [
            f"{'itself' if n['id'] == facts['id'] else n['name']} ({n['weight']:.0%})"
            for n in view["attends_to"]
        ]
        if names:
            lines.append(f"The model attends to {listed(names)}.")
        lines.append(f"It stopped after layer {view['stopped_after']} of {view['layers']}.")
    return "\n".join(lines)


def movement(change: Mapping[str, Any]) -> str:
    before, after = (cell(change[name]) for name in ("rank_before", "rank"))
    ranks = (
        f"{before} → {after}"
        if before and after
        else f"new at {after}"
        if after
        else f"gone from {before}"
    )
    return ranks + (f", ×{change['ratio']:.2f}" if change["ratio"] else "")


def change_rows(changes: pa.Table, most: int) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each kind of change that occurs, with its count in the heading, and its best-ranked rows."""
    for kind, heading in HEADINGS.items():
        rows = changes.filter(pc.equal(changes["change"], kind))
        best = pc.sort_indices(pc.min_element_wise(rows["rank_before"], rows["rank"]))[:most]
        if len(rows):
            yield f"{heading} ({len(rows):,})", rows.take(best).to_pylist()


def losses_listed(lost: Mapping[str, Any]) -> str:
    """As in "61 songs, 3 artists and 130 links (70 by_artist and 60 has_genre)", or else empty."""
    parts = [counted({name: count}) for name, count in lost["nodes"].items()]
    if links := sorted(lost["links"].items(), key=lambda item: -item[1]):
        shown = [f"{count:,} {name}" for name, count in links[:TYPES_SHOWN]]
        more = ["others"] if len(links) > TYPES_SHOWN else []
        parts.append(f"{counted({'link': sum(lost['links'].values())})} ({listed(shown + more)})")
    return ("at least " if parts and lost["is_net"] else "") + listed(parts)


def night_facts(
    graph: Graph, scores: pa.Table, changes: pa.Table, metrics: Mapping[str, Any]
) -> list[str]:
    by = f"the model {metrics['model']}" if metrics["model"] else "fresh labels"
    lines = [f"Ranked {len(scores):,} of {len(graph):,} nodes by {by}."]
    if metrics["previous"]:
        lines.append(
            f"Since {metrics['previous']}, {pc.sum(scores['is_new']).as_py():,} of them are new."
        )
    if lost := metrics["lost"] and losses_listed(metrics["lost"]):
        lines.append(f"Lost since {metrics['lost']['since']}: {lost}.")
        if UNTERMINATED in graph.skipped:
            lines.append("A file ends without a line break. Check that it was not cut off.")
    if not len(changes):
        lines.append(metrics["not_compared"] or "Nothing moved beyond noise.")
    for type_, verdict in metrics["audit"].items():
        result = (
            "THE MODEL HAS DRIFTED. Train it again" if verdict["drifted"] else "The model holds"
        )
        result = "That could not show a drift" if verdict["allowed"] == 1 else result
        lines.append(
            f"Audit of {type_}: {verdict['agreement']:.1%} of the top 5% agrees with fresh labels, and "
            f"{verdict['surely_wrong']:.1%} is surely wrong ({verdict['allowed']:.1%} is allowed). {result}."
        )
    return lines + metrics["notes"]


def night_summary(
    graph: Graph, scores: pa.Table, changes: pa.Table, metrics: Mapping[str, Any]
) -> str:
    lines = [f"Night {metrics['night']}", *night_facts(graph, scores, changes, metrics)]
    for heading, rows in change_rows(changes, CHANGES_SHOWN):
        lines += ["", heading]
        for row in rows:
            links = "".join(f"; {how} {some(row[how])}" for how in ("gained", "lost") if row[how])
            lines.append(f"  {called(row)} ({row['type']}): {movement(row)}{links}")
    return "\n".join(lines)


def measures_table(metrics: Mapping[str, Any]) -> Rows:
    splits = [split for split in ("val", "test") if split in metrics]
    headers = ["measure", *(f"{split} ({metrics['examples'][split]:,})" for split in splits)]
    rows = [[name, *(metrics[split][name] for split in splits)] for name in metrics["val"]]
    return f"{metrics['encoder']} on {metrics['task']}", headers, rows


def _spread(row: Mapping[str, Any] | None, measure: str) -> str:
    mean, deviation = (row and row[f"{measure}_{how}"] for how in ("mean", "stddev"))
    if mean is None:
        return ""
    return f"{mean:.3f}" + ("" if deviation is None else f" ± {deviation:.3f}")


def comparison_tables(results: pa.Table) -> Iterator[Rows]:
    about = description(results)
    return _encoder_tables(results, about) if "task" in about else _ranker_tables(results)


def _encoder_tables(results: pa.Table, about: Mapping[str, Any]) -> Iterator[Rows]:
    measures = [name for name in about["measures"] if " of " not in name]
    rows = [
        [row["name"], *(_spread(row, name) for name in measures), f"{row['seconds_mean']:.1f}"]
        for row in summarise(results).to_pylist()
    ]
    yield f"{about['task']}, on the test split", ["encoder", *measures, "seconds"], rows


def _ranker_tables(results: pa.Table) -> Iterator[Rows]:
    summary = {
        (row["type"], row["name"], row["targets"]): row for row in summarise(results).to_pylist()
    }
    headers = ["ranked by", "unseen", "all", "Spearman, all", "seconds"]
    for type_ in pc.unique(results["type"]).to_pylist():
        rows = [
            [
                name,
                _spread(summary.get((type_, name, "unseen")), "top_5"),
                _spread(row, "top_5"),
                _spread(row, "spearman"),
                row["seconds_mean"] and f"{row['seconds_mean']:.1f}",
            ]
            for (of_type, name, targets), row in summary.items()
            if (of_type, targets) == (type_, "all")
        ]
        yield f"Top-5% accuracy: {type_}, against {description(results)['truth']}", headers, rows
