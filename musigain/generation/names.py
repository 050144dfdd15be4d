"""Readable made-up names."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MOODS = "Amber Broken Quiet Electric Golden Hollow Midnight Paper Restless Silver Velvet Wild \
Distant Burning Frozen Gentle Hidden Neon Pale Scarlet Slow Sunken Tender Wandering"
THINGS = "River Engine Garden Harbour Lantern Mirror Orchard Parade Signal Summer Tide Window \
Avenue Canyon Comet Ember Island Letter Meadow Radio Shadow Station Thunder Waltz"
GIVEN = "Ada Bruno Carmen Dario Elif Farid Greta Hana Ivo Jun Kofi Lena Mateo Nadia Oskar Priya \
Quinn Rosa Sami Tove Uma Viktor Wen Yara"
PLACES = "Alpine Baltic Coastal Delta Desert Harbour Highland Island Nordic Prairie Urban Valley"
STYLES = "ballad blues chamber choral dance dub folk fusion groove soul swing wave"
FEELINGS = "calm joy longing grief awe anger hope nostalgia tension triumph tenderness unease"
RELATIONS = "Influenced Sampled Covered Remixed Quoted Arranged Answered Inspired"

# Each name takes one word from each list.
PATTERNS = {
    "song": (MOODS, THINGS),
    "album": ("The A Another One", MOODS, THINGS),
    "artist": (GIVEN, THINGS),
    "genre": (PLACES, STYLES),
    "emotion": ("quiet wild deep faint bitter bright", FEELINGS),
    "relation": (RELATIONS, "by", MOODS, THINGS),
}


def make_names(type_: str, count: int, random: np.random.Generator) -> pa.Array:
    """Distinct names. Once the words run out, a number follows them."""
    code, words = random.permutation(count), []
    lists = [text.split() for text in PATTERNS[type_]]
    combinations = int(np.prod([len(choices) for choices in lists]))
    number, code = code // combinations, random.permutation(combinations)[code % combinations]
    for choices in lists:
        code, choice = np.divmod(code, len(choices))
        words.append(pa.array(choices).take(choice))
    names = pc.binary_join_element_wise(*words, " ")
    numbered = pc.binary_join_element_wise(names, pa.array(number + 1).cast(pa.string()), " ")
    return pc.if_else(number == 0, names, numbered)
