"""Users' text, made safe to print."""

import re

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """Spell out the characters that a terminal would obey, such as ESC."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
