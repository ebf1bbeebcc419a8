"""Pure functions on strings. The bot may import the names that are listed here."""

from memory.limits import ID_LENGTH, check_id, folded, is_id
from memory.text.masking import BLANK, MASK, mask, mask_json
from memory.text.words import clip, counted, day, estimate_tokens, one_line, packed_terms

__all__ = [
    "BLANK",
    "ID_LENGTH",
    "MASK",
    "check_id",
    "clip",
    "counted",
    "day",
    "estimate_tokens",
    "folded",
    "is_id",
    "mask",
    "mask_json",
    "one_line",
    "packed_terms",
]
