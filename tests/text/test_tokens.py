import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harmbound.text.tokens import count_letters, count_sentences, fold, tokenize, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, World!", "hello world"),
        ("don't DON’T don`t don´t", "don't don't don't don't"),
        ("'quoted' and the voters' choice", "quoted and the voters choice"),
        ("well-known—or not_so", "well known or not so"),
        ("$1,200.50, 3.5% at 10:30 in the 1990s.", "1,200.50 3.5 at 10:30 in the 1990s"),
        ("apples,pears.Plums", "apples pears plums"),
        ("The U.S. and U.S.A at 5 p.m.", "the u.s and u.s.a at 5 p.m"),
        ("Plan B.Then", "plan b then"),
        ("STRASSE Straße ﬁne ＷＩＤＥ", "strasse strasse fine wide"),
        ("cafe\u0301 café", "café café"),
        ("co\u00adoperate\u00a0now\u200bplease Brand™", "cooperate now please brand"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("... 🙂 --", ""),
    ],
)
def test_tokens(text, expected):
    assert tokenize(text) == expected.split()


def test_a_symbol_is_a_token_only_where_it_stands_alone():
    assert words("ok :) (see a:) b/c, ab/c :)!", (":)", "b/c")) == [
        "ok",
        ":)",
        "see",
        "a",
        "b/c",
        "ab",
        "c",
        ":)",
    ]


@given(st.text(st.characters(codec="ascii")))
def test_the_ascii_shortcut_changes_nothing(text):
    assert [*tokenize(text), "é"] == tokenize(text + " é")


@given(st.text("aeÉéñÑçßåØ' .-"))
def test_composed_and_decomposed_accents_agree(text):
    assert tokenize(unicodedata.normalize("NFD", text)) == tokenize(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", 0),
        ("?! ...", 0),
        ("No full stop", 1),
        ("One. Two! Three?", 3),
        ("What?!  Really... Yes.  ", 3),
        ('He said "Stop." She left.', 2),
        ("Gov. Lee and Mrs. J. Roe saw the U.S. Senate spend $3.5 million.", 1),
        ("We are No. 1 now. They said no. Fine.", 3),
        ("I don't. You do.", 2),
        ("A heading\n\nA line\nwrapped", 2),
        ("你好。再见。", 2),
    ],
)
def test_sentences(text, expected):
    assert count_sentences(fold(text)) == expected


def test_digits_and_apostrophes_are_not_letters():
    assert [count_letters(token) for token in ("senate", "won't", "1,000,000", "1990s")] == [6, 4, 0, 1]
