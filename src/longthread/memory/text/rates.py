"""What characters cost, in hundredths of a token, fitted to the o200k tokenizer."""

from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits, punctuation

SPACE = " \t\n\r"
# Stand-ins, in PAIRS, for what is not ASCII: a part of a Latin word, and anything else.
ACCENT, OTHER = "\x00", "\x01"
ACCENTS = [(0x00C0, 0x036F), (0x1E00, 0x1EFF), (0x2019, 0x2019)]

# First code point, last code point, and the cost of each. A later row overrides an earlier one.
SCRIPTS = [
    # A script that a vocabulary lacks is spelled out in UTF-8 bytes.
    (0x0080, 0x07FF, 200),
    (0x0800, 0xFFFF, 300),
    (0x10000, 0x1FFFF, 400),
    (0x0000, 0x0008, 100),  # control characters
    (0x000B, 0x000C, 100),
    (0x000E, 0x001F, 100),
    (0x007F, 0x007F, 100),
    (0x00A0, 0x00BF, 100),  # signs
    (0x00C0, 0x00FF, 190),  # Western accents
    (0x0100, 0x024F, 95),  # other Latin letters
    *((ord(letter), ord(letter), 140) for letter in "äö"),
    (0x01A0, 0x01B0, 15),  # Vietnamese, where a whole syllable is most often one token
    (0x1EA0, 0x1EFF, 15),
    *((ord(letter), ord(letter), 15) for letter in "àáêôđ"),
    (0x0370, 0x03FF, 41),  # Greek
    (0x0400, 0x052F, 160),  # Cyrillic: a letter that Russian lacks marks a costlier language
    (0x0410, 0x042F, 60),
    (0x0430, 0x044F, 28),
    (0x044A, 0x044A, 160),
    (0x0490, 0x04FF, 60),
    (0x0530, 0x058F, 35),  # Armenian
    (0x05D0, 0x05FF, 47),  # Hebrew
    (0x0600, 0x06FF, 37),  # Arabic
    (0x064B, 0x066F, 100),  # its vowel marks and digits
    (0x06F0, 0x06F9, 100),
    (0x0900, 0x097F, 37),  # Devanagari
    (0x0980, 0x09FF, 40),  # Bengali
    (0x0A00, 0x0A7F, 64),  # Gurmukhi
    (0x0A80, 0x0AFF, 42),  # Gujarati
    (0x0B00, 0x0B7F, 129),  # Odia
    (0x0B80, 0x0BFF, 40),  # Tamil
    (0x0C00, 0x0CFF, 48),  # Telugu and Kannada
    (0x0D00, 0x0D7F, 40),  # Malayalam
    (0x0D80, 0x0DFF, 68),  # Sinhala
    (0x0E00, 0x0E7F, 49),  # Thai
    (0x0E80, 0x0FFF, 216),  # Lao and Tibetan
    (0x1000, 0x109F, 62),  # Myanmar
    (0x10A0, 0x10FF, 36),  # Georgian
    (0x1200, 0x139F, 230),  # Ethiopic
    (0x1780, 0x17FF, 68),  # Khmer
    (0x2000, 0x206F, 100),  # dashes, quotation marks and joiners
    (0x20A0, 0x27BF, 200),  # currencies, arrows, mathematics, boxes and the older emoji
    (0x3000, 0x303F, 100),  # East Asian punctuation
    (0xFF00, 0xFF20, 100),
    (0x3040, 0x30FF, 79),  # kana
    (0x4E00, 0x9FFF, 93),  # Han
    (0xAC00, 0xD7AF, 78),  # Hangul
    (0xFE0F, 0xFE0F, 100),  # emoji
    (0x1F000, 0x1FAFF, 280),
]

# One of the first characters followed by one of the second, and what that adds. In ASCII, most of
# the cost falls where a word, a number or a run of signs begins.
PAIRS = [
    (SPACE + OTHER, ascii_letters, 100),
    (digits, ascii_letters, 150),
    (punctuation, ascii_letters, 40),
    (ascii_lowercase, ascii_uppercase, 100),
    (ascii_uppercase, ascii_uppercase, 28),
    ("i", SPACE + punctuation, 100),  # few English words end so
    *((letter, letter, 100) for letter in "cgtz"),  # or double these, as Italian does
    (ascii_letters + digits + ACCENT + OTHER, punctuation, 90),
    (SPACE, punctuation, 100),
    (punctuation, punctuation, 66),
    *((sign, sign, -50) for sign in "-=*#_"),  # rules and the borders of tables
    (ascii_letters + digits + ACCENT + OTHER, "\n\r", 100),
    (" \t", "\n\r", 100),
    ("\n", " \t", 100),
    (SPACE, SPACE, 5),
    (" \t", digits, 100),
    (" ", ACCENT + OTHER, 30),
]

# Each letter, and those that follow it in English words. At any other pair a token tends to end,
# which is what makes Finnish, Swahili and random ids cost more.
FOLLOWERS = (
    "a:bcdfghilmnprstuvxy b:acdeijlmorstuy c:acehiklmorstu d:abefgijlorstuvx "
    "e:abcdefgilmnopqrstuvwxy f:adefiklmoprstuy g:eghilmnorsuz h:abdehimnorstuxy "
    "i:abcdefglmnopqrstvxz j:fou k:defgns l:acdefgiloprstuvy m:abcefimoprstuy "
    "n:acdefghiklnoprstuvy o:abcdefhiklmnoprstuvwxy p:acdefghilmoprstuy q:u "
    "r:abcdefgiklmnoprstuvwy s:acdefhimnopstuy t:abcdefhilmoprsuwy u:abcefgilmnprstv v:aeimo "
    "w:adefhinorstwz x:acdefilmptxy y:eimopsty z:r"
)
for _letter, _usual in (entry.split(":") for entry in FOLLOWERS.split()):
    _rare = "".join(set(ascii_lowercase) - set(_usual))
    PAIRS.append((_letter + _letter.upper(), _rare + _rare.upper(), 79))

# What each match adds.
RUNS = [("[0-9][0-9]{0,2}", 100), ("[a-z][a-z]{11}", 200), (" {16}", -60)]
