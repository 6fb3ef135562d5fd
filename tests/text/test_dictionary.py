import re
import tomllib
from fnmatch import fnmatchcase
from importlib import resources

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harmbound.errors import InputError
from harmbound.text import counting
from harmbound.text.counting import measure
from harmbound.text.dictionary import build, entry_key
from harmbound.text.wordlists import load_dictionary


def counts(text, dictionary):
    row = measure([text], dictionary)[0]
    return {name: round(n) for name, n in zip(dictionary["categories"], row * row[-1], strict=False) if n}


def invented(**terms):
    entries = {}
    for position, own in enumerate(terms.values()):
        for term in own:
            entries.setdefault(entry_key(term), set()).add(position)
    return build(list(terms), entries)


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        ({"a": ["zib*"], "b": ["zibber*"], "c": ["zibbers"]}, "zib zibs zibbery zibbers azib", "a a b c"),
        ({"a": ["*zib"], "b": ["q*zib"], "c": ["qu*"]}, "azib qazib quzib zibs", "a b c"),
        ({"a": ["zib"], "b": ["zib's"], "c": ["tok"]}, "zib's tok's toks", "b c"),
        ({"a": ["zib", "tok"], "b": ["zib tok"]}, "tok zib tok zib", "a a b b"),
        ({"a": ["zib tok"], "b": ["zib tok mur"]}, "zib tok mur zib tok", "a a b b b"),
        ({"a": ["zib tok"], "b": ["tok mur"]}, "zib tok mur", "a a"),
        ({"a": ["zi* to*"], "b": ["zib tok"]}, "zib tok zip top", "a a b b"),
        ({"a": ["zib * mur"]}, "zib any mur zib mur", "a a a"),
        ({"a": ["Zib-Tok"]}, "zib-tok, zib tok", "a a a a"),
        ({"a": ["(zib tok) mur"], "b": ["mur", "tok"]}, "zib tok mur tok mur", "a b b b"),
        ({"a": ["zib tok"], "b": ["(tok) mur"]}, "zib tok mur", "a a b"),
        ({"a": ["Mr.", "'tis", "U.S.", "zib’d"]}, "'Tis Mr. Zib'd of the U.S.", "a a a a"),
        ({"a": [":d", "(y)", "w/"]}, "d :D (y) y w/ w", "a a a"),
    ],
)
def test_the_most_specific_entry_wins(terms, text, expected):
    assert counts(text, invented(**terms)) == {name: expected.count(name) for name in expected.split()}


def test_a_phrase_does_not_span_two_texts():
    assert not measure(["a zib", "", "tok b"], invented(a=["zib tok"]))[:, 0].any()


def slow_counts(tokens, entries):
    """Try every entry at every place: the longest phrase wins, then the most exact words."""
    totals, place = [0] * len(entries), 0
    while place < len(tokens):
        fits = [
            (len(parts), [len(part) if "*" in part else 99 for part in parts], position)
            for position, parts in enumerate(entries)
            if len(parts) <= len(tokens) - place and all(map(fnmatchcase, tokens[place:], parts))
        ]
        length, _, position = max(fits, default=(1, [], None))
        if fits:
            totals[position] += length
        place += length
    return totals


WORD = st.text("ab", min_size=1, max_size=2)
ENTRY = st.lists(WORD | WORD.map("{}*".format), min_size=1, max_size=3).map(tuple)


@given(st.lists(st.lists(WORD, max_size=10), min_size=1), st.lists(ENTRY, min_size=1, unique=True))
def test_counts_agree_with_a_plain_search(texts, entries):
    dictionary = invented(**{f"c{n}": [" ".join(parts)] for n, parts in enumerate(entries)})
    found = measure([" ".join(tokens) for tokens in texts], dictionary)
    np.testing.assert_allclose(found[:, :-3] * found[:, -1:], [slow_counts(t, entries) for t in texts])


@pytest.fixture(scope="module")
def default():
    return load_dictionary("default")


def test_texts_in_pieces_give_the_same_rows(default, monkeypatch):
    texts = ["We have to go.", "", "The White House said no", "white", "house 12"]
    whole = measure(texts, default)
    monkeypatch.setattr(counting, "_TEXTS_AT_ONCE", 2)
    np.testing.assert_array_equal(measure(texts, default), whole)


def test_the_default_is_large_and_every_category_is_used(default):
    used = {position for members in default["sets"] for position in members}
    assert len(set(default["categories"])) == len(used) == 75
    assert len(default["words"]) > 5000
    assert default["symbols"] == []


def test_every_term_of_the_default_counts_in_its_category(default):
    source = (resources.files("harmbound.text") / "english.toml").read_text(encoding="utf-8")
    assert re.search("Model-written.*not LIWC", source, re.S)
    for position, (name, category) in enumerate(tomllib.loads(source)["categories"].items()):
        assert set(category.get("includes", ())) <= set(default["categories"])
        terms = category["words"].replace("<numeral>", "7").split()
        shares = measure([term.strip("!*+~") for term in terms], default)[:, position]
        wrong = [term for term, share in zip(terms, shares, strict=True) if bool(share) == (term[0] == "!")]
        assert not wrong, name


@pytest.mark.parametrize(
    ("category", "inside", "outside"),
    [
        ("numbers", "7 3.5 1,000 21st twelve millions", "b12 tent tense someone"),
        ("negations", "not don't dont DON’T cannot", "note knot nonetheless"),
        ("first_singular", "I I'm im ive", "ill id mineral"),
        ("anger", "angry hated hating furiously", "hat made temperature"),
        ("unpleasant", "furious sadly terrified failing", "harmony hurtle paint badge"),
        ("family", "mother's families grandparents married", "parenthesis song kidney moment"),
        ("money", "taxes taxed invested subsidies", "taxi investigate subside important"),
        ("death", "killed dying deaths", "diet deadline skill Killeen"),
        ("military", "war wars guns", "warm ward warrant arm"),
        ("religion", "god praying Protestant", "diving demonstrate Angeles sincere"),
        ("conflict", "protesters fought", "Protestant beatles"),
        ("decrease", "dropped dropping cuts", "cute dropout diploma"),
        ("function_words", "the we cannot whom", "table run"),
    ],
)
def test_the_default_matches_forms_and_not_lookalikes(default, category, inside, outside):
    found = [word for word in f"{inside} {outside}".split() if category in counts(word, default)]
    assert found == inside.split()


def test_in_the_default_a_word_keeps_the_categories_of_stems_that_cover_it(default):
    assert counts("healthy", default) == {"pleasant": 1, "health": 1}


def test_in_the_default_phrases_settle_ambiguous_words(default):
    assert counts("White House", default) == {"government": 2}
    assert counts("in May", default) == {"function_words": 1, "prepositions": 1, "dates": 1}


def test_editing_a_loaded_dictionary_does_not_change_the_next(default):
    edited = load_dictionary("default")
    edited["words"].clear()
    edited["sets"][edited["phrases"]["white house"]].clear()
    assert counts("angry White House", load_dictionary("default")).keys() >= {"anger", "government"}


def test_empath(real_data):
    rows = [line.split("\t") for line in real_data("empath/categories.tsv").read_text("utf-8").splitlines()]
    empath = load_dictionary("empath")
    assert len(empath["categories"]) == 194
    for word in ("nurse", "laptop", "war"):
        assert counts(word, empath) == {row[0]: 1 for row in rows if word in row[1:]} != {}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Empath", "Did you mean 'empath'"),
        ("absent.dic", "no dictionary file 'absent.dic'"),
        (None, "not None"),
    ],
)
def test_an_unknown_dictionary_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        load_dictionary(source)
