"""Masks keys, passwords and card numbers in whatever is copied out of a message."""

import re
from functools import cache
from importlib import import_module

_KEY = r"""-----BEGIN\ [A-Z\ ]{0,30}PRIVATE\ KEY-----[^-]*(?:-----END[A-Z\ ]{0,40}-----)?
    |(?:sk|pk|rk|gsk|xai|hf|lsv2|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|npm)
        [-_](?=[\w-]{0,200}[A-Z\d]|[a-z]{16})[\w-]{16,}
    |(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"""
# detect-secrets knows these vendors' keys. It reads source code, so prose is left to the rest.
_VENDORS = {
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "square_oauth": "SquareOAuthDetector",
    "telegram_token": "TelegramBotTokenDetector",
}

_PASSWORD = (
    "pass(?:word|wort|phrase|code|wd)|pwd|contraseña|senha|mot de passe|kennwort|wachtwoord|hasło"
    "|şifre|пароль|密码|密碼|パスワード|비밀번호|पासवर्ड|كلمة المرور"
)
_LABEL = re.compile(
    rf"(?P<password>{_PASSWORD})|secret|(?:api|access|private|licen[cs]e)[ _-]?key|_key\b"
    r"|(?:access|auth|api|bearer)[ _-]?token|_token\b|\b(?P<code>cv[vc]|pin)\b",
    re.IGNORECASE,
)
# From a label to its value: the rest of a name, a few words such as "for the portal", and a sign.
_VALUE = r"""[A-Z_]{0,30}["'*`]{0,2}(?P<about>(?:[ ][^\s:=,.?!]{1,30}(?:\.\w{2,9})?){0,6}?)
    (?:[ ]{0,2}(?P<sign>[:=：]|\r?\n|是|は)|[ ](?:is|was|to|es|est|ist|é|è|это|—|-)(?::|(?=\s))
      |(?P<bare>BARE))
    [*]{0,2}\s{0,6}(?:(?P<quote>["'`“])(?P<quoted>[^"'`”\n]{2,200})["'`”]
      |(?P<plain>[^\s"'`,;。、]{2,200}[^\s"'`,;.)。、])(?P<ends>[.,;]?[ ]*(?:$|\r?\n)|[.,])?)"""
# With a sign, and then with none.
_VALUES = [re.compile(_VALUE.replace("BARE", bare), re.VERBOSE) for bare in ("(?!)", "(?=[ ])")]
_CODE = re.compile(r"[\w.]+[(\[].*|[$%{<\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|None|null|str|string")
_STATE = re.compile(
    r"\w+(?:ed|ing|ly|ble)|(?:in)?(?:correct|valid)|wrong|right|fine|weak|strong|long|short|old"
    r"|new|lost|gone|broken|reset|set|empty|blank|secure|safe|different|same|too|not|here|there",
    re.IGNORECASE,
)
_IN_PLACE = re.compile(
    r"(\bBearer |://[^\s:/@]{1,64}:(?=\S{1,99}@))(?=\S{0,64}\d|\S+@)[^\s\"',@]{3,}"
)
_DIGITS = re.compile(r"(?<![A-Za-z0-9_])[0-9]+(?:[ .\u00a0\u2010-\u2015-]{1,3}[0-9]+)*")


@cache
def _keys() -> re.Pattern[str]:
    vendors = (
        getattr(import_module(f"detect_secrets.plugins.{m}"), c) for m, c in _VENDORS.items()
    )
    theirs = "|".join(pattern.pattern for vendor in vendors for pattern in vendor.denylist)
    return re.compile(rf"(?<![\w-])(?:(?x:{_KEY})|{theirs})", re.ASCII)


def _is_secret(label: re.Match[str], found: re.Match[str]) -> bool:
    value = found["quoted"] or found["plain"]
    if label["code"]:
        signed = found["bare"] is None or label["code"].lower() != "pin"
        return signed and value.isdigit() and len(value) <= 8 and found["about"].count(" ") < 4
    if _CODE.fullmatch(value) or (_LABEL.search(value) and value.replace("_", "").isalpha()):
        return False
    unwordly = bool(re.search(r"[0-9!#$%&*@+^~]|[a-z][A-Z]", value)) and len(value) > 3
    if found["bare"] is not None:
        mixed = re.search(r"[A-Za-z]", value) and re.search(r"[0-9]", value)
        return bool(label["password"] and mixed and not found["about"] and len(value) > 5)
    if found["about"] and not label["password"]:
        return unwordly and len(value) >= 16
    # A plain word is the password where nothing else could be meant.
    alone = found["ends"] is not None and not found["about"] and not _STATE.fullmatch(value)
    given = found["sign"] == "=" or (label["password"] and alone)
    return bool(unwordly or given or (found["quote"] and not found["about"]))


def _mask_labelled(text: str) -> str:
    kept, at = [], 0
    for label in _LABEL.finditer(text):
        for pattern in _VALUES if label.start() >= at else []:
            if (found := pattern.match(text, label.end())) and _is_secret(label, found):
                start, end = found.span("quoted" if found["quote"] else "plain")
                kept += [text[at:start], "[secret]"]
                at = end
                break
    return "".join([*kept, text[at:]])


def _is_card(groups: list[str]) -> bool:
    digits = [int(digit) for digit in reversed("".join(groups))]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    shaped = len(groups) == 1 or (len(groups[0]) == 4 and min(map(len, groups[:-1])) >= 4)
    return 13 <= len(digits) <= 19 and 2 <= digits[-1] <= 6 and shaped and luhn % 10 == 0


def _mask_cards(run: re.Match[str]) -> str:
    """Other numbers may stand right before or after a card's, so try each span of groups."""
    if len(run[0]) < 13:
        return run[0]
    groups, spans = list(re.finditer(r"[0-9]+", run[0])), list[list[int]]()
    for n in range(len(groups)):
        for last in range(n, min(n + 5, len(groups))):
            parts = [group[0] for group in groups[n : last + 1]]
            if 13 <= sum(map(len, parts)) <= 19 and _is_card(parts):
                # A number beside it can pass the check too, by chance. Both are masked.
                start = spans.pop()[0] if spans and spans[-1][1] > groups[n].start() else None
                spans.append([groups[n].start() if start is None else start, groups[last].end()])
    text = run[0]
    for start, end in reversed(spans):
        ending = re.sub(r"\D", "", text[start:end])[-4:]
        text = f"{text[:start]}[card ending {ending}]{text[end:]}"
    return text


def mask(text: str) -> str:
    text = _keys().sub("[secret]", text.replace("\0", "�"))  # PostgreSQL cannot store NUL
    text = _mask_labelled(_IN_PLACE.sub(r"\1[secret]", text))
    return _DIGITS.sub(_mask_cards, text)
