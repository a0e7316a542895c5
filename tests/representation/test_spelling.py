import pytest

from repcore.representation.spelling import spelled_out


@pytest.mark.parametrize(
    ("name", "pieces", "shown"),
    [
        ("Andorra", ["And", "##orra"], "And · orra"),
        ("New Guinea", ["▁New", "▁Gui", "nea"], "New · Gui · nea"),
        ("São Tomé", ["ĠSÃ£o", "ĠTom", "Ã©"], "São · Tom · é"),
        ("São", ["Sã", "##o"], "Sã · o"),
        ("Côte", ["cote"], "cote"),
        ("日本", ["æĹ", "¥", "æľ¬"], "… · 日 · 本"),
        ("日本", ["<0xE6>", "<0x97>", "<0xA5>", "本"], "… · … · 日 · 本"),
        ("C#", ["C", "#"], "C · #"),
        ("Ġgantija", ["Ġ", "##gan", "##tija"], "Ġ · gan · tija"),
    ],
)
def test_pieces_are_shown_as_text(name, pieces, shown):
    assert spelled_out(name, pieces) == shown
