def ids(graph):
    return graph.nodes["id"].to_pylist()


def links(graph):
    names = ids(graph)
    return {(names[a], names[b]) for a, b in zip(graph.edges.src, graph.edges.dst, strict=True)}
