"""Every dictionary here is invented."""

import pytest

from harmbound.errors import HarmboundWarning, InputError
from harmbound.text.counting import measure
from harmbound.text.liwc import read_liwc

HEAD = "%\n1\tbird\n2\tboat\n7\tsound\n%\n"
DIC = HEAD + "wren\t1\ngull*\t1\t2\nfog horn\t2\t7\npiñon jay\t1\n"
DICX = "DicTerm,bird,boat,sound\nwren,X,,\ngull*,X,X,\nfog horn,,X,X\npiñon jay,X,,\n"
TEXT = "A wren, two gulls, a piñon jay and a fog horn"
EXPECTED = {"bird": 4, "boat": 3, "sound": 2}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="words.dic", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_liwc(tmp_path / name)

    return write_and_read


def counts(text, dictionary):
    row = measure([text], dictionary)[0]
    return {name: round(n) for name, n in zip(dictionary["categories"], row * row[-1], strict=False) if n}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        DIC,
        "\ufeff" + DIC.replace("\n", "\r\n"),
        DIC.replace("\n", "\r"),
        DIC.replace("\t", "   "),
        DIC.replace("\t", " \t\t"),
        DIC.replace("\t", ","),
        DIC.replace("\n", "\t\t\n\t \n"),
        DIC.replace("\t1", "\t01").replace("7\tsound", "007\tsound"),
        DIC.replace("1\t2", "1 2 2"),
        DIC.replace("gull*\t1\t2", "Gull*\t1\ngull*\t2"),
        DIC.replace("fog horn", '"fog horn"'),
        "\n".join("\t".join(f'"{cell}"' for cell in line.split("\t")) for line in DIC.splitlines()),
        DIC.replace("2\tboat", "\t\t2\tboat (Things That Float)"),
        "Shore words, version 2\n\n" + DIC + "%",
    ],
)
def test_the_ways_that_a_dic_is_written(read, content):
    assert counts(TEXT, read(content)) == EXPECTED


@pytest.mark.filterwarnings("error", "ignore:.*split cells at")
@pytest.mark.parametrize(
    "content",
    [
        DICX,
        "\ufeff" + DICX.replace("\n", "\r\n"),
        DICX.replace(",", ";"),
        DICX.replace(",", "\t"),
        DICX.replace("X", " x "),
        DICX.replace("DicTerm", "Entry"),
        "\n".join(",".join(reversed(line.split(","))) for line in DICX.splitlines()),
        DICX.replace("X", "1").replace(",,", ",0,"),
        DICX.replace("gull*,X,X,", "gull*,X,,\nGULL*,,X,"),
    ],
)
def test_the_ways_that_a_dicx_is_written(read, content):
    assert counts(TEXT, read(content, "words.DICX")) == EXPECTED


@pytest.mark.parametrize(("content", "name"), [(DIC, "a.dic"), (DICX, "a.dicx")])
def test_other_encodings(read, content, name):
    assert counts(TEXT, read(content, name, "utf-16")) == EXPECTED
    with pytest.warns(HarmboundWarning, match=rf"{name}: read as WINDOWS-1252$"):
        assert counts(TEXT, read(content, name, "cp1252")) == EXPECTED


@pytest.mark.parametrize(
    ("entries", "text", "expected"),
    [
        ("tern\t<call>7/1", "tern call", {"sound": 1}),
        ("tern\t2\t1\t<call>7/2", "tern call", {"bird": 1, "boat": 1, "sound": 1}),
        ("tern\t<call>7/1", "call tern", {"bird": 1}),
        ("tern\t<call>7\t2", "tern call tern", {"sound": 1, "boat": 2}),
        ("wren\t1\nketch\t2\nsong\t(01 2)7/2", "wren song ketch song", {"bird": 1, "boat": 1, "sound": 2}),
        ("wren\t1\nsong (1 2)7/2", "a song", {"boat": 1}),
        ("(a loud) tern*\t7\ntern*\t1", "a loud tern, loud terns", {"sound": 1, "bird": 1}),
        ("ketch\t2\n(2) horn*\t7", "ketch horns, horn", {"boat": 1, "sound": 1}),
        (":>\t1\n(:\t7\n;)\t2", "so :> (: ;)", {"bird": 1, "sound": 1, "boat": 1}),
        ("pier 39\t2\n747\t7", "pier 39, 747 or 39", {"boat": 2, "sound": 1}),
    ],
)
def test_conditions_symbols_and_digits(read, entries, text, expected):
    assert counts(text, read(HEAD + entries)) == expected


def test_numerals_count_in_a_number_category(read):
    assert counts("dozen 12 3.5 b12", read("%\n4\tNumbers\n%\ndozen\t4")) == {"Numbers": 3}


def test_words_that_tables_take_for_missing_values_are_words(read):
    assert counts("null none na nan", read("DicTerm,a\nnull,X\nNone,X\nNA,X\nnan,X\n", "a.dicx")) == {"a": 4}


def test_categories_of_one_name_stay_apart(read):
    assert read("%\n1\tother\n2\tother\n%\nwren\t1")["categories"] == ["other (1)", "other (2)"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (DIC + "wren\t1\t9\n", "a.dic", "does not define: 9 on line 10"),
        (DIC + "(9) wren\t2\n", "a.dic", "does not define: 9 on line 10"),
        (DIC + "gulls\n", "a.dic", "no category: line 10"),
        (DICX + "/wr.n/,,X,\n", "a.dicx", "regular expressions.*/wr.n/"),
    ],
)
def test_what_is_left_out_is_told(read, content, name, message):
    with pytest.warns(HarmboundWarning, match=message):
        assert counts(TEXT, read(content, name)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.dic", "lacks the two lines of %"),
        ("2\nwren/S\ngull/S\n", "spelling.dic", "not a LIWC .dic file"),
        (DICX, "a.dic", "name it .dicx"),
        (HEAD, "a.dic", "puts no word in any category"),
        ("%\n1\tbird\nboat\n%\nwren\t1", "a.dic", "line 3: 'boat' is between the % lines"),
        ("%\n1\tbird\n1\tboat\n%\nwren\t1", "a.dic", "line 3: category 1 is both 'bird' and 'boat'"),
        (HEAD + "wren\tbird", "a.dic", "line 6: 'wren' is followed by 'bird'"),
        (HEAD + "wren\t1.5", "a.dic", "line 6: 'wren' is followed by '1.5'"),
        (HEAD + "wren\t2\t1\t<call>1/2\tx", "a.dic", "line 6: 'wren' is followed by"),
        (HEAD + "*\t1", "a.dic", "line 6: .* no word to count"),
        (HEAD + "(a) (b)\t1", "a.dic", "line 6: .* no word to count"),
        (DIC, "a.dicx", "name it .dic"),
        ("wren,X\ngull,X\n", "a.dicx", "header is wren, X"),
        ("DicTerm,bird\n", "a.dicx", "puts no word in any category"),
        ("DicTerm,bird\nwren,X\n,X\n", "a.dicx", "line 3: .* no word to count"),
        ("DicTerm,bird\nwren,X\ngull,0.4\n", "a.dicx", "line 3, column 'bird': '0.4' .*weighted"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)
