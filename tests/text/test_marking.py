import pytest

from harmbound.text.marking import marked


@pytest.mark.parametrize(
    ("text", "lemma", "language", "hits"),
    [
        ("Fool, fool! foolproof", "fool", "en", ["Fool", "fool"]),
        ("a “fool”—truly, 'fool'", "fool", "en", ["fool", "fool"]),
        ("don't, Don", "don", "en", ["Don"]),
        ("the fall. Guy, the fall  guy", "fall guy", "en", ["fall  guy"]),
        ("a half-wit's hat", "half-wit", "en", ["half-wit's"]),
        ("##fool <b>fool</b>", "fool", "en", ["fool"]),
        ("un A\u0302NE gris", "âne", "fr", ["A\u0302NE"]),
        ("他是笨蛋啊", "笨蛋", "zh", ["笨蛋"]),
        ("", "fool", "en", []),
    ],
)
def test_what_the_matcher_finds_is_marked_and_no_text_is_lost(text, lemma, language, hits):
    pieces = marked(text, [lemma], language)
    assert [piece for piece, hit in pieces if hit] == hits
    assert "".join(piece for piece, _ in pieces) == text
