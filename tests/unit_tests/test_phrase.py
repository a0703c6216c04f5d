import json
import unicodedata
from urllib.parse import quote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from longthread.errors import InputError
from longthread.memory.text.phrase import MARK, Phrase, fits, marked


def erased(text, said):
    return marked(said, Phrase(text).spans(said))


@pytest.mark.parametrize(
    ("text", "said", "left"),
    [
        ("my divorce", "About MY\n  Divorce, then.", "About *, then."),
        ("José Núñez", unicodedata.normalize("NFD", "Ask JOSÉ NÚÑEZ or Jose Nunez"), "Ask * or *"),
        ("Hauptstraße 5", "HAUPTSTRASSE 5, not Hauptstraße 55", "*, not Hauptstraße 55"),
        ("O'Brien", "Mr O’Brien, _O_'Brien, O&#39;Brien", "Mr *, _*, *"),
        (
            "555-010-0199",
            "555 010 0199, ５５５０１００１９９, 1555-010-0199",
            "*, *, 1555-010-0199",
        ),
        ("AB-1234", "ab1234 and AB-12345", "* and AB-12345"),
        ("12.50", "12.50, 1250 and 3,12.50", "*, 1250 and 3,12.50"),
        ("4471", "PIN 4471, id c4471f", "PIN *, id c4471f"),
        ("Ann", "Ann's annual plan, Anna", "*'s annual plan, Anna"),
        ("Bill", "Bill in billing", "* in billing"),
        ("divorce", "Divorced, two divorces", "*, two *"),
        ("Scheidung", "Die Entscheidung zur Scheidung", "Die Entscheidung zur *"),
        ("离婚", "我离婚了", "我*了"),
        ("이혼", unicodedata.normalize("NFD", "이혼") + "했어요", "*했어요"),
        ("तलाक", "मेरा तलाक हुआ", "मेरा * हुआ"),
        ("$ecret!!", "It is $ecret!! now", "It is * now"),
        ("jo@example.com", "/u?mail=jo%40example.com&x=1", "/u?mail=*&x=1"),
        ("new folder", r"C:\new folder\a", r"C:\*\a"),
    ],
)
def test_it_matches_as_a_person_would(text, said, left):
    assert erased(text, said) == left.replace("*", MARK)


@pytest.mark.parametrize(
    "text", ["", " ", "ab", "我", "...!!!", "the", "and you", "erased", 7, "x" * 10_001]
)
def test_a_text_that_is_not_safe_is_refused(text):
    with pytest.raises(InputError, match=r"too short|at most 10,000"):
        Phrase(text)


@given(st.text(st.characters(categories=["L", "N", "P", "Zs", "So"]), min_size=4, max_size=30))
def test_no_form_of_any_text_is_left(text):
    try:
        phrase = Phrase(text)
    except InputError:
        assume(False)
    forms = [text, unicodedata.normalize("NFD", text), quote(text), json.dumps(text)]
    for form in [*forms, json.dumps(json.dumps(text))]:
        said = f"« {form} »"
        left = marked(said, phrase.spans(said))
        assert not phrase.spans(left)
        assert MARK in left and fits(left, said) and (left[0], left[-1]) == ("«", "»")
