"""Generated graphs with something to learn."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv

import musigain


def communities(size=60):
    """Three of them. A node's words hint at its own, but less surely than its neighbours' do."""
    random, nodes = np.random.default_rng(0), np.arange(3 * size)
    links = np.array(nx.planted_partition_graph(3, size, 8 / size, 0.3 / size, seed=0).edges)
    owner = np.repeat(nodes, 4)
    topic = np.where(
        random.random(len(owner)) < 0.5, owner // size, random.integers(3, size=len(owner))
    )
    words = pa.table({"id": owner, "feature": 10 * topic + random.integers(10, size=len(owner))})
    edges = pa.table({"src": links[:, 0], "dst": links[:, 1]})
    labels = pa.table({"id": nodes, "label": np.array(["jazz", "=1+1", "<b>"])[nodes // size]})
    return edges, words, labels


def community_files(folder):
    """Writes them, and returns the arguments that name their task on the command line."""
    edges, words, labels = (folder / f"{name}.csv" for name in ("edges", "words", "labels"))
    for table, file in zip(communities(), (edges, words, labels), strict=True):
        pyarrow.csv.write_csv(table, file)
    task = "--task", "node-classification", "--set", "training.epochs=2"
    return edges, *task, "--labels", labels, "--features", words


def community_graph():
    edges, words, labels = communities()
    return musigain.Graph.from_tables(edges, labels.select(["id"])).with_features(words), labels


def ratings():
    """Whoever rates one of the first 30 nodes rates it badly."""
    pairs = np.array(nx.gnm_random_graph(150, 1200, seed=0, directed=True).edges)
    sign = np.where(pairs[:, 1] < 30, "bad", "good")
    return pa.table({"src": pairs[:, 0], "dst": pairs[:, 1], "type": sign})


def albums(count=120):
    """Each is a tree of 3 to 9 songs. Its labels are their number, and their mean tempo."""
    random, edges, nodes, labels = np.random.default_rng(0), [], [], []
    for album in (f"album {number}" for number in range(count)):
        tempo = random.normal(120, 20, random.integers(3, 10))
        songs = [f"{album}, song {k}" for k in range(len(tempo))]
        edges += [{"src": album, "dst": song} for song in songs]
        edges += [{"src": songs[random.integers(k)], "dst": songs[k]} for k in range(1, len(songs))]
        nodes += [
            {"id": id_, "type": "song", "tempo": t} for id_, t in zip(songs, tempo, strict=True)
        ]
        nodes.append({"id": album, "type": "album", "tempo": None})
        labels.append({"id": album, "songs": len(songs), "pace": tempo.mean()})
    return tuple(map(pa.Table.from_pylist, (edges, nodes, labels)))
