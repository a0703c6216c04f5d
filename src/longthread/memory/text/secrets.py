"""Masks keys, passwords and card numbers wherever a text is summarized or handed over."""

import re

_KEY = re.compile(
    r"""-----BEGIN\ [A-Z\ ]{0,30}PRIVATE\ KEY-----[^-]*(?:-----END[A-Z\ ]{0,40}-----)?
    |(?<![\w-])(?:(?:sk|pk|rk|gsk|xai|hf|lsv2|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|npm)
        [-_](?=[\w-]{0,200}[A-Z\d]|[a-z]{16})[\w-]{16,}
      |(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)""",
    re.VERBOSE | re.ASCII,
)
_LABELLED = re.compile(
    r"""((?:password|passphrase|secret|api[\ _-]?key|(?:access|auth|api)[\ _-]?token|cvv|cvc)
        ["']?\ {0,2}(?:[:=]|is\b:?)\ {0,2}["']?|\bbearer\ |\bcv[vc]\ |://[^\s:/@]{1,64}:(?=\S{1,99}@))
    ((?=[^\s"',]{0,64}[\d_!#$%&*])[^\s"',@]{2,}[^\s"',.@])""",
    re.VERBOSE | re.IGNORECASE,
)
_CARD = re.compile(
    r"(?<![A-Za-z0-9_-])[2-6]\d{3}(?:\d{9,15}|(?:[ .-]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})(?!\d)"
)


def _mask_card(match: re.Match[str]) -> str:
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return match[0] if luhn % 10 else f"[card ending {match[0][-4:]}]"


def mask(text: str) -> str:
    text = _KEY.sub("[secret]", text.replace("\0", "�"))  # PostgreSQL cannot store NUL in a summary
    return _CARD.sub(_mask_card, _LABELLED.sub(r"\1[secret]", text))
