"""Which values a text justifies, and which of them are references."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longthread.memory.text import values
from longthread.memory.text.identifiers import prose
from longthread.memory.text.language import likely_languages
from longthread.memory.text.vocabulary import vocabulary
from longthread.memory.text.words import sentences, terms

WEDNESDAY = "2026-03-11"


def lacking(source, item):
    words = vocabulary(frozenset(likely_languages(f"{source} {item}")))
    return [value.text for value in values.Said([(source, WEDNESDAY)], words).lacks(item)]


@pytest.mark.parametrize(
    ("source", "true", "invented"),
    [
        ("I need twenty of them", "Needs 20", "Needs 21"),
        ("it is two hundred and forty-five dollars", "It is $245", "It is $200"),
        ("about fifteen hundred", "About 1,500", "About 15,000"),
        ("my budget is 1.5k", "The budget is $1,500", "The budget is $150"),
        ("my budget is 1,500", "The budget is 1.5k", "The budget is 2.5k"),
        ("it is $2M", "It is 2 million dollars", "It is 2 million euros"),
        ("it was twelve fifty", "It was $12.50", "It was $12.60"),
        ("I paid $900", "Paid nine hundred dollars", "Paid eight hundred dollars"),
        ("my order is AB-900", "The order is AB900", "A refund of $900"),
        ("the pin is four five six seven", "The pin is 4567", "The pin is 4568"),
        ("it is on the table", "It is on 1 table", "It is on 10 tables"),
        ("Je veux trois pizzas", "Il veut 3 pizzas", "Il veut 4 pizzas"),
        ("ça coûte quatre-vingt-dix-sept euros", "Cela coûte 97 €", "Cela coûte 80 €"),
        ("ça coûte 1 500 €", "Cela coûte 1500 euros", "Cela coûte 1500 dollars"),
        ("Ich zahle zweihundertfünfzig Euro", "Er zahlt 250 €", "Er zahlt 350 €"),
        ("Quiero treinta y dos cajas", "Quiere 32 cajas", "Quiere 33 cajas"),
        ("Ho pagato duemilatrecento euro", "Ha pagato 2.300 euro", "Ha pagato 3.200 euro"),
        ("Я заплатил две тысячи пятьсот рублей", "Заплатил 2500 ₽", "Заплатил 2600 ₽"),
        ("Yirmi beş kutu istiyorum", "25 kutu istiyor", "35 kutu istiyor"),
        ("मुझे पच्चीस डिब्बे चाहिए", "25 डिब्बे चाहिए", "26 डिब्बे चाहिए"),
        ("मेरा बजट दो लाख है", "बजट 2,00,000 है", "बजट 3,00,000 है"),
        ("मुझे २५ डिब्बे चाहिए", "25 डिब्बे चाहिए", "२६ डिब्बे चाहिए"),
        ("رقم الطلب ٤٥٦٧٨", "رقم الطلب 45678", "رقم الطلب ٤٥٦٧٩"),
        ("我的预算是三千五百元", "预算是3500元", "预算是5300元"),
        ("予算は1万5千円です", "予算は15,000円", "予算は51,000円"),
        ("come at half past eight", "Come at 8:30", "Come at 7:30"),
        ("come at a quarter to nine", "Come at 8:45", "Come at 9:15"),
        ("come at ten past eight", "Come at 8:10", "Come at 8:20"),
        ("come at eight thirty", "Come at 8:30 pm", "Come at 9:30 pm"),
        ("come at 8 pm", "Come at 20:00", "Come at 8 am"),
        ("come at eight", "Come at 8:00", "Come at 8:30"),
        ("it must come before noon", "Before 12:00", "Before 11:00"),
        ("Kommen Sie bitte um halb neun", "Termin um 8:30 Uhr", "Termin um 9:30 Uhr"),
        ("Venez à huit heures et demie", "Rendez-vous à 8h30", "Rendez-vous à 9h30"),
        ("请八点半送到", "8:30送到", "9:30送到"),
        ("I need it by Fri", "Due on Friday", "Due on Monday"),
        ("I need it by Fri", "Due on 13 March 2026", "Due on 14 March"),
        ("I need it tomorrow", "Due Thursday 2026-03-12", "Due 2026-03-13"),
        ("I need it in two weeks", "Due March 25", "Due March 26"),
        ("it is due on the fourteenth of March", "Due Saturday 14 Mar", "Due Sunday 14 March"),
        ("it is due on the 20th", "Due 20 March", "Due 20 June"),
        ("I am away from 14 to 16 April", "Leaves on April 14", "Leaves on April 15"),
        ("it is due 14/04", "Due April 14", "Due 15/04"),
        ("I move next month", "Moves in April", "Moves in June"),
        ("Llega el 14 de marzo", "Llega el 14/03", "Llega el 14 de abril"),
        ("Lo necesito para mañana", "Lo necesita el jueves", "Lo necesita el viernes"),
        ("Lo necesito para el 14 de marzo", "Needed by March 14", "Needed by April 14"),
        ("Bitte bis zum 3. Mai liefern", "Lieferung bis 03.05.2026", "Lieferung bis 3. Juni"),
        ("Доставьте в пятницу", "Доставка 13 марта", "Доставка в субботу"),
        ("请在三月十四日送到", "3月14日送到", "4月14日送到"),
        ("明日までに届けてください", "3月12日までに届ける", "金曜日までに届ける"),
        ("it is at 12 baker st", "At 12 Baker Street", "At 12 Oak Street"),
        ("see example.com/a", "See https://example.com/a", "See https://example.com/b"),
    ],
)
def test_a_true_value_is_told_from_an_invented_one(source, true, invented):
    assert lacking(source, true) == []
    assert lacking(source, invented)


@pytest.mark.parametrize("language", ["en", "fr", "de", "es", "pt", "ru", "pl", "tr", "zh", "hi"])
def test_any_spelled_number_justifies_its_digits(language):
    from unicode_rbnf import RbnfEngine

    engine, words = RbnfEngine.for_language(language), vocabulary(frozenset([language]))
    for number in random.Random(0).sample(range(2, 10_000), 40):
        spelled = engine.format_number(number).text
        assert values.Said([spelled], words).lacks(f"${number}") == [], spelled


def test_every_language_that_is_identified_has_a_vocabulary():
    from longthread.memory.text.language import _NAMES

    for code in _NAMES:
        assert (
            values.Said(["$20"], vocabulary(frozenset([code]))).lacks("$20, $30")[0].key == "$ 30"
        )


@given(st.text("0123456789 .,-/:kmh$€万千点月日", max_size=60) | st.text(max_size=60))
def test_any_text_justifies_its_own_values_in_any_language(text):
    words = vocabulary(frozenset(["zh", "de"]))
    assert values.Said([(text, "9999-12-31")], words).lacks(text) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("URGENT: my order has not come", []),
        ("My booking is URGENT", []),
        ("This code is BROKEN, PLEASE help", []),
        ("Es URGENTE, es un REGALO", []),
        ("WHERE IS MY PARCEL NUMBER PLEASE", []),
        ("I use python3 with utf-8 and SHA-256, on 3.11.7", []),
        ("It weighs 12kg and takes 3-5 days, for $15000", []),
        ("Run this:\n```\nx = sign(SECRET, 'AB-1234')\n```\nOrder CD-5678", ["CD-5678"]),
        ("SECRET = os.environ['XKCDQZ']\nWhy does it fail?", []),
        ("It's ZFQBCD", ["ZFQBCD"]),
        ("My booking reference is PLANET.", ["PLANET"]),
        ("Mi código de reserva es MARINO", ["MARINO"]),
        ("予約番号はKQWZTPです", ["KQWZTP"]),
        ("注文はＡＢ－１２３４です", ["AB-1234"]),
        ("Order 4455667, ann@example.com", ["4455667", "ann@example.com"]),
    ],
)
def test_only_references_are_references(text, found):
    assert values.references(prose(text)) == found


def test_any_six_letters_are_a_reference_when_given_as_one():
    dice = random.Random(0)
    for code in ("".join(dice.choices(string.ascii_uppercase, k=6)) for _ in range(200)):
        assert values.references(f"My reservation ID is {code}.") == [code]
        assert values.references(f"It's {code}.", "What is your booking reference?") == [code]


@pytest.mark.parametrize(
    ("marked", "bare"),
    [
        ("كِتَابٌ جَدِيد", "كتاب جديد"),
        ("أحمـــد", "احمد"),
        ("الطلب", "طلب"),
        ("שָׁלוֹם עוֹלָם", "שלום עולם"),
        ("ज़रूरी", "जरूरी"),
        ("٤٥٦", "456"),
        ("красный заказ", "красного заказа"),
        ("IŞIK", "ışık"),
    ],
)
def test_marks_and_endings_do_not_hide_a_word(marked, bare):
    assert terms(marked) == terms(bare) != []


def test_sentences_end_in_any_script():
    assert len(sentences("यह ठीक है। वह नहीं। هل وصل؟ نعم")) == 4
