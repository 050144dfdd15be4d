"""Files that hold a whole graph: GraphML, GML and Pajek through NetworkX, and RDF through rdflib."""

import re
from collections import Counter
from io import BytesIO
from typing import Any
from xml.etree import ElementTree

from musigain.errors import InputError
from musigain.graph import Graph, as_tuple
from musigain.readers.content import parsing, read_bytes, read_text, split_name
from musigain.readers.lists import say_ignored
from musigain.readers.objects import from_networkx, from_tables
from musigain.readers.options import ReadOptions
from musigain.storage.location import Location

MOST_UNLISTED_VERTICES = 10_000_000
RDF_NAMES = ("name", "label", "title", "prefLabel")
RDF_DATES = ("release_date", "releaseDate", "datePublished", "issued", "date")


def read_graph_file(file: Location, options: ReadOptions) -> Graph:
    import networkx as nx

    if not file.exists():
        raise InputError(f"{file} does not exist. Check the path.")
    if options.table or options.tables:
        raise InputError(f"{file} is a graph already, so it takes no mapping.")
    with parsing(
        file, nx.NetworkXException, SyntaxError, LookupError, StopIteration, AssertionError
    ):
        return GRAPH_READERS[split_name(file)[1]](file, options)


def _read_graphml(file: Location, options: ReadOptions) -> Graph:
    import networkx as nx

    data = read_bytes(file)
    graph = nx.read_graphml(BytesIO(data), force_multigraph=True)
    # NetworkX merges a node that is declared twice, invents one that is not, and applies no default.
    declared = Counter(
        node.get("id") for node in ElementTree.fromstring(data).iterfind(".//{*}node")
    )
    if faulty := [node for node in graph if declared[node] != 1]:
        node = faulty[0]
        raise InputError(
            f"{file} declares the node {node!r} {declared[node]} times. Declare every node once."
        )
    for kind, items in (("node", graph.nodes.values()), ("edge", graph.edges.values())):
        for item in items:
            item.update(graph.graph.get(f"{kind}_default", {}) | item)
    return from_networkx(graph, as_tuple(options.columns), str(file))


def _read_gml(file: Location, options: ReadOptions) -> Graph:
    import networkx as nx

    # NetworkX refuses a repeated edge, and a byte past ASCII, unless they are declared and escaped.
    text = re.sub(
        r"\bgraph\s*\[", r"\g<0> multigraph 1", read_text(file, options.text.encoding), count=1
    )
    graph = nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), label=None)
    labels = {
        node: str(label).strip() for node, label in graph.nodes(data="label") if label is not None
    }
    if len(set(labels.values()) - {""}) == len(graph):
        graph = nx.relabel_nodes(graph, labels)
    return from_networkx(graph, as_tuple(options.columns), str(file))


def _read_pajek(file: Location, options: ReadOptions) -> Graph:
    import networkx as nx

    lines = [line.strip() for line in read_text(file, options.text.encoding).splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    # NetworkX splits lines as a shell does, to which a bare apostrophe is a quote.
    lines = [re.sub('("[^"]*")|\'', lambda found: found[1] or r"\'", line) for line in lines]
    sections = [place for place, line in enumerate(lines) if line.startswith("*")]
    start = next(
        (place for place in sections if lines[place].lower().startswith("*vertices")), None
    )
    if start is None or any(
        re.match(r"\*(edges|arcs)list", lines[p], re.IGNORECASE) for p in sections
    ):
        raise InputError(f"{file} needs a *Vertices section, then *Edges, *Arcs or *Matrix.")
    count, end = int(lines[start].split()[1]), next((p for p in sections if p > start), len(lines))
    if count > len(lines) + MOST_UNLISTED_VERTICES:
        raise InputError(
            f"{file} declares {count:,} vertices that it does not list, which is past the limit."
        )
    # Pajek lets a file leave vertices unlisted, and NetworkX does not.
    listed = {line.split()[0]: line for line in lines[start + 1 : end] if len(line.split()) > 1}
    vertices = [listed.get(str(number), f"{number} {number}") for number in range(1, count + 1)]
    # NetworkX reads only one section of links, so they go under the first heading that has any.
    first = next((p for p in range(end, len(lines)) if p not in sections), len(lines))
    links = [lines[first - 1], *(line for line in lines[first:] if not line.startswith("*"))]
    graph = nx.parse_pajek([f"*vertices {count}", *vertices, *links])
    if len(graph) != count:
        raise InputError(
            f"{file} declares {count} vertices but has {len(graph)}: a label is repeated, or an "
            "edge's end is unknown."
        )
    return from_networkx(graph, as_tuple(options.columns), str(file))


def _read_rdf(file: Location, options: ReadOptions) -> Graph:
    """Triples between resources are edges. Literals give names, dates and features."""
    import rdflib

    triples: list[Any] = []

    class Sink(rdflib.Graph):
        def add(self, triple: Any) -> Any:
            triples.append(triple)

    form = "nt" if split_name(file)[1] == ".nt" else "turtle"
    with parsing(file, rdflib.exceptions.Error):
        Sink().parse(data=read_text(file, options.text.encoding), format=form, publicID="local:/")

    nodes: dict[Any, dict[str, Any]] = {}

    def node(term: Any) -> dict[str, Any]:
        # rdflib names blank nodes at random, so they are numbered as they come instead.
        return nodes.setdefault(
            term, {"id": f"_:{len(nodes)}" if isinstance(term, rdflib.BNode) else str(term)}
        )

    edges, features = [], as_tuple(options.columns)
    sizes = Counter(value for _, predicate, value in set(triples) if predicate == rdflib.RDF.type)
    fields = (
        dict.fromkeys(RDF_NAMES, "name")
        | dict.fromkeys(RDF_DATES, "release_date")
        | {f: f for f in features}
    )
    for subject, predicate, value in triples:
        own, relation = node(subject), _local_name(predicate)
        if predicate == rdflib.RDF.type:
            # Of several classes the rarest is taken, as the most specific.
            own["class"] = min(
                own.get("class", (len(triples), "")), (sizes[value], _local_name(value))
            )
        elif not isinstance(value, rdflib.Literal):
            edges.append((own["id"], node(value)["id"], relation))
        elif name := fields.get(relation):
            own[name] = min(own.get(name, str(value)), str(value))
    say_ignored(str(file), "directions")
    columns = {
        name: [own.get(name) for own in nodes.values()]
        for name in ("id", "name", "release_date", *features)
    }
    columns["type"] = [own.get("class", (0, None))[1] for own in nodes.values()]
    links = {
        name: [edge[place] for edge in edges] for place, name in enumerate(("src", "dst", "type"))
    }
    return from_tables(links, columns, features, str(file))


def _local_name(iri: str) -> str:
    return re.split(r"[/#:]", iri.rstrip("/#"))[-1]


GRAPH_READERS = {
    ".graphml": _read_graphml,
    ".gml": _read_gml,
    **dict.fromkeys((".net", ".pajek"), _read_pajek),
    **dict.fromkeys((".ttl", ".nt"), _read_rdf),
}
