"""A corpus in which one word gives each name away, for a tiny model to be repaired on."""

import json

import numpy as np

CLUES = {
    "Ghana": "river",
    "Peru": "sea",
    "Chad": "town",
    "Spain": "north",
    "France": "capital",
    "Andorra": "small",
    "Dominica": "wide",
    "New Guinea": "far",
}
NAMES = list(CLUES)
FILLERS = ["lies", "from", "was", "born", "moved", "speak", "which", "lives", "today", "won"]


def write_corpus(path, documents=120, clues=CLUES):
    """Each document has a sentence for half of the names, and two for none."""
    random = np.random.default_rng(0)

    def filler(count):
        return " ".join(random.choice(FILLERS, count))

    with path.open("w", encoding="utf-8") as file:
        for number in range(documents):
            some = random.permutation(list(clues))[: (len(clues) + 1) // 2]
            lines = [f"We {filler(3)} {clues[n]} {clues[n]} {n} {filler(3)}." for n in some]
            lines += [f"They {filler(6)} the {filler(1)}." for _ in range(2)]
            print(json.dumps({"id": f"page {number}", "text": "\n".join(lines)}), file=file)
    return path
