import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harmbound.text.matcher import Matcher
from harmbound.text.words import BREAK, Splitter


def found(language, lemmas, text):
    return list(Matcher([(lemma, "x") for lemma in lemmas], language).find(text))


@pytest.mark.parametrize(
    ("language", "lemma", "text"),
    [
        ("en", "fool", "the fool's errand"),
        ("en", "fool", "the fools' and the 'fool’"),
        ("en", "fool", "the fool’d've gone"),
        ("en", "fool", "**fool**"),
        ("en", "fool", "## Fool"),
        ("en", "fool", "#fool"),
        ("en", "fool", "fo\u00adol"),
        ("en", "fool", "ＦＯＯＬ"),
        ("en", "fool", "𝐟𝐨𝐨𝐥"),
        ("en", "fool", "fool™"),
        ("en", "fool", "fool😀"),
        ("en", "fool", "aĠfool"),
        ("en", "fool", "fool</w>"),
        ("en", "fool", "##ish fool"),
        ("en", "half-wit", "half‑wit"),
        ("en", "half-wit", "half wit"),
        ("en", "fall guy", "fall\u00a0 guy"),
        ("en", "ne'er-do-well", "a ne’er-do-well"),
        ("en", '"x" word', "the x-word"),
        ("en", "m.o.b.", "the M.O.B. came"),
        ("en", "👮", "a 👮🏽‍♀️"),
        ("fr", "âne", "jusqu’à l’ane"),
        ("fr", "idiot", "qu'idiot"),
        ("fr", "chevalier d'industrie", "un chevalier d’industrie"),
        ("fr", "cœur", "COEUR"),
        ("it", "idiota", "dell'idiota"),
        ("it", "fare l'amore", "Fare l’amore"),
        ("pt", "asno", "d'asno"),
        ("es", "estúpido", "¡Estupido!"),
        ("ro", "laș", "e-un laş"),
        ("de", "scheiße", "SCHEISSE"),
        ("tr", "salak", "Salak'ın"),
        ("tr", "ırz", "IRZ"),
        ("el", "βλάκας", "ΒΛΑΚΑΣ"),
        ("ru", "осёл", "ОСЕЛ"),
        ("mt", "ġifa", "Ġifa"),
        ("ar", "أحمق", "هو اَحْمَق"),
        ("hi", "मूर्ख", "वह मूर्ख है।"),
        ("zh", "笨蛋", "他是笨蛋。"),
        ("zh", "笨蛋", "##笨蛋"),
        ("ja", "バカ", "あのバカが"),
        ("th", "โง่", "คนโง่มาก"),
    ],
)
def test_a_lemma_is_found_however_it_is_written(language, lemma, text):
    assert found(language, [lemma], text) == [lemma]
    assert found(language, [lemma], unicodedata.normalize("NFD", text)) == [lemma]


@pytest.mark.parametrize(
    ("language", "lemma", "text"),
    [
        ("en", "don", "I don't"),
        ("en", "clock", "ten o'clock"),
        ("en", "s", "it's"),
        ("en", "fool", "fool2"),
        ("en", "fool", "tom ##fool"),
        ("en", "fall guy", "in the fall. Guy came"),
        ("en", "fall guy", "fall, guy"),
        ("en", "fall guy", "fall\nguy"),
        ("en", "fall guy", "fall—guy"),
        ("en", "fall guy", "fall - guy"),
        ("en", "fall guy", "a windfall guy"),
        ("en", "fall guy", "guy fall"),
        ("en", "👮", "😀 \ufffd"),
        ("en", "كس", "ks"),
        ("en", "!", "hello!"),
        ("fr", "p", "mon p'tit"),
        ("ru", "мой", "мои"),
        ("uk", "яз", "м'яз"),
        ("vi", "đĩ", "đi"),
        ("hi", "कुत्ता", "कतत"),
        ("ja", "バカ", "ハカ"),
        ("zh", "笨蛋", "笨。蛋"),
    ],
)
def test_what_only_looks_like_a_lemma_is_not_found(language, lemma, text):
    assert found(language, [lemma], text) == []


def test_overlapping_lemmas_are_all_found_once():
    assert found("en", ["do", "do-nothing", "nothing"], "do do-nothing") == ["do", "do-nothing", "nothing"]


def test_ignoring_a_word_leaves_the_phrases_that_hold_it():
    matcher = Matcher([("do", "x"), ("do-nothing", "x")], "en", ignore=["DO"])
    assert (matcher.find("do it"), matcher.find("a do-nothing")) == ((), ("do-nothing",))


@given(st.text(), st.sampled_from(["en", "fr", "mt", "vi", "zh", "de"]))
def test_any_text_splits_and_is_found_in_a_sentence_of_its_own(text, language):
    matcher = Matcher([(text, "x")], language)
    assert matcher.find(f"Well. {text} .") == ((text,) if matcher.key(text) else ())


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_text_splits_as_any_other_does(text):
    split = Splitter("en").split
    assert split(f"{text}. é") == [*split(f"{text}."), "e"]
    assert split(f"{text}.")[-1] == BREAK


PARTS = ["a", "B", "ab", "s", "1", " ", "  ", "-", ".", "'", "##", "_", "\n", "é", "\ud83d"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=8).map("".join)


@given(st.lists(TEXTS, max_size=4), st.lists(TEXTS, max_size=30), st.sampled_from(["en", "fr", "de"]))
def test_screening_rules_out_no_text_that_holds_a_lemma(lemmas, texts, language):
    matcher = Matcher([(lemma, "x") for lemma in lemmas], language)
    texts += [form.format(lemma) for lemma in lemmas for form in ("{}", " {} ", "x, {}!")]
    filler = [f"text {number}" for number in range(300)]
    assert matcher.find_all([*texts, None, *filler]) == list(map(matcher.find, [*texts, "", *filler]))
