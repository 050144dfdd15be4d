"""A small table of tracks: two scenes that one artist joins, and some awkward names."""

import csv
import random

AWKWARD = ("=1+1", "<script>document.title='run'</script>", "A$AP & Ty $ign \x1b[2J", "Björk 東京")
MAPPING = (
    "table.nodes={song: {id: no, name: title, features: [bpm]}, artist: {id: by, split: ;}, "
    "genre: {id: genre}}"
)


def tracks():
    draw = random.Random(0)
    rows = [
        {
            "no": f"t{n}",
            "title": f"Track {n}",
            "by": ";".join(
                f"artist {50 * (n % 2) + int(50 * draw.random() ** 2)}"
                for _ in range(1 + (n % 3 == 0))
            ),
            "genre": f"genre {n % 2 * 3 + n % 3}",
            "bpm": draw.randrange(60, 180),
        }
        for n in range(400)
    ]
    rows += [rows[0] | {"no": f"x{k}", "title": name, "by": name} for k, name in enumerate(AWKWARD)]
    rows += [rows[1] | {"no": "solo", "by": AWKWARD[1]}]
    return rows


def save(rows, file):
    with open(file, "w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return file
