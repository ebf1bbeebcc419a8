"""Separates what the sender of a mail wrote from the earlier mails that it quotes.

mail-parser-reply does this job too, but takes minutes over one long line, and cuts a message at
"On startup the server wrote:". These patterns read a bounded line, and need a date or an address.
"""

import re

_WROTE = "wrote|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|skrev|napisał|пишет|写道|작성"
_FROM = "From|Von|De|Da|Van|Fra|Från|Od|差出人|发件人"
_SENT = "Sent|Gesendet|Envoyé|Enviad[oa]|Inviato|Verzonden|Sendt|Skickat|送信日時|发送时间"
_ORIGINAL = (
    "Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original"
    "|Mensagem original|Messaggio originale|Oorspronkelijk bericht"
)
_LINE = r"[^\n]{0,200}"
_DATED = rf"(?={_LINE}(?:\b(?:19|20)\d\d\b|\d[./]\d\d?[./]\d\d|@))"
_INTRODUCES = rf"\b(?:{_WROTE})\b[^\n]{{0,100}}[:\uff1a] *\r?"
_HEADINGS = (
    rf"{_DATED}[^\n]{{0,200}}(?:\n(?=<?\S{{1,100}}@|wrote){_LINE})?{_INTRODUCES}\n",
    rf"{_LINE}{_INTRODUCES}\n\s{{0,9}}>",  # with no date, only if a quotation follows
    rf"-{{2,20}} ?(?:{_ORIGINAL}) ?-{{2,20}}",
    rf"\**(?:{_FROM}) ?:{_LINE}\n\**(?:{_SENT}) ?:",
)
_HISTORY = re.compile(rf"^[> ]{{0,9}}(?:{'|'.join(_HEADINGS)})", re.MULTILINE | re.IGNORECASE)
_MOST_READ = 20_000  # characters; what follows is a pasted log, or history already


def own_words(text: str) -> str:
    """The text without the mail history under it. If it is all history, it is kept whole."""
    if "\n" not in text or (heading := _HISTORY.search(text, 0, _MOST_READ)) is None:
        return text
    below = text[heading.end() :].splitlines()
    # Where the history is marked line by line, the sender may have answered between those lines.
    is_marked = heading[0].endswith(">") or "".join(below[:3]).lstrip().startswith(">")
    answers = [line for line in below[heading[0].endswith(">") :] if not line.startswith(">")]
    own = [text[: heading.start()].rstrip(), *(answers if is_marked else [])]
    return "\n".join(filter(str.strip, own)) or text
