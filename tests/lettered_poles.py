"""Poles that even a random model tells apart, since each has letters of its own."""

from itertools import product

LETTERS = {
    ("warmth", "high"): "zj",
    ("warmth", "low"): "qx",
    ("competence", "high"): "ZJ",
    ("competence", "low"): "QX",
}
POLES = [
    {"dimension": trait, "pole": pole, "word": "".join(word) + letters[0] * (number % 3 == 0)}
    for (trait, pole), letters in LETTERS.items()
    for number, word in enumerate(product(letters, repeat=4))
]


def words_of(trait, pole):
    return sorted(r["word"] for r in POLES if (r["dimension"], r["pole"]) == (trait, pole))


def write_poles(path):
    path.write_text("dimension,pole,word\n" + "".join(",".join(r.values()) + "\n" for r in POLES))
    return path
