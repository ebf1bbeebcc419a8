"""Secrets that are known by what they are called: `password=...`, "the API key is ..."."""

import re
from collections.abc import Iterator

from memory.text.secret_shapes import Span

_PASSWORD_ABROAD = (
    *("passwort", "kennwort", "wachtwoord", "mot de passe", "contraseña", "contrasena", "senha"),
    *("lösenord", "passord", "adgangskode", "salasana", "hasło", "heslo", "şifre", "пароль"),
    *("mi clave", "şifrem", "パスワード", "密码", "密碼", "비밀번호"),
)
_KEY_ABROAD = (
    *("api-schlüssel", "api-sleutel", "clé api", "clé d'api", "clave api", "clave de api"),
    *("chave api", "chave de api", "chave da api", "chiave api", "api-ключ", "ключ api", "токен"),
    *("clé secrète", "jeton d'accès", "jeton", "clave de la api", "clave secreta", "chave secreta"),
    *("apiキー", "トークン", "密钥", "令牌", "api 키", "토큰"),
)
_HINTS = (
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "_pat",
    "cvv",
    "cvc",
    *_PASSWORD_ABROAD,
    *_KEY_ABROAD,
)
_NAME = (
    r"(?:(?P<password>pass(?:words?|wd|phrase|code)|pwd|(?<![a-z])pw(?=[ ]is)|secret|cv[vc]2?"
    r"|(?:(?<=_)|(?<=--)|(?<=require)|(?<=-store)|(?<=-key))pass"
    rf"|{'|'.join(map(re.escape, _PASSWORD_ABROAD))})|token|{'|'.join(map(re.escape, _KEY_ABROAD))}"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|master|licen[cs]e"
    r"|subscription|app|consumer|client)[ _.-]?key(?:_base|-data)?|(?-i:(?<=_)PAT))"
    # Which one it is. Other endings, as in PASSWORD_MIN_LENGTH, name something else.
    r"(?:[_.-]?(?:prod(?:uction)?|staging|dev|test|live|old|new|confirm(?:ation)?|\d)(?![a-z\d]))?"
)
_KEY = re.compile(rf"(?i){_NAME}\Z")
_HEADER = re.compile(r"(?i)(?:proxy-)?authorization|(?:set-)?cookie")
# A bare value is judged by its start, which keeps a long chain of names cheap.
_GLIMPSE = 80
# Whose secret it is: "for the test account", "für das Testkonto", "that I use".
_OWNER = r"""[ ](?:for|of|on|to|in|that|(?:i|we)(?:['\u2019]\w+)?|für|vo[mn]|zu[mr]?|d[aeiou]
    |de[lrs]|pour|para|per|voor|van|для|от)(?:[ ](?:[^\s,:=]|://){1,64}(?<![.!?])){1,5}?"""
_IS = r"""(?:['\u2019]s|[ ](?:is|was|(?:will|should)[ ]be|as|ist|war|lautet|(?:c['\u2019])?est
    |es|era|é|è|är|er|это
    |(?:(?:is|was|has[ ]been)[ ])?(?:(?:changed|reset|set)[ ])?to|[\u2013\u2014|]|-(?:>|&gt;)?))
    (?:[ ](?:now|still|currently|just))?[ ]?:?[ ]"""
# What may stand between the name and the value.
_JOINT = rf"""
    # A pair of fields, as in Kubernetes: name: DB_PASSWORD, then value: ...
    (?:\\?["']|(?:<|&lt;)/\w+(?:>|&gt;))? ,? (?:\s|\\n){{0,64}}+ (?:\\?["']|<|&lt;)?
      (?P<pair>(?:parameter)?value) (?:\\?["'])? [ ]{{0,8}}+ (?:[:=>]|&gt;) [ ]{{0,8}}+
    # A code block of one word, or a line of one word.
  | (?:{_OWNER}|[ ]\([^)\n]{{1,40}}\))? (?:[ ]is)? [*_]?:?[*_]? \s{{0,8}}+
      (?P<fence>```(?:[a-z]{{1,10}}\n(?!```))?) \s{{0,8}}+ (?=[^\s`]{{1,4096}}+\s{{0,8}}+```)
  | (?P<line_owner>{_OWNER})? (?:[ ]is)? [*_]?:[*_]? [ ]?(?:\r?\n){{1,2}}
      (?=\S{{6,256}}+[ ]?(?:[\r\n]|\Z))
    # A YAML block, whose value is on the next line.
  | (?P<block>:[ ](?:[|>]|&gt;)[+-]?) \r?\n [ ]{{1,32}}+
    # An assignment, perhaps after a prompt's default or a declared type.
  | (?:\\?["']|[*`_])?\]? (?:[ ]\[[^\]\n]{{1,40}}\]
      | [ ]\([^)\n]{{1,40}}\)(?=:[ ]\S{{6,}}+(?:[\r\n]|\Z))
      | :?[ ]&?str(?:ing)?(?=[ ]?=))? [ \t\xa0\u202f]{{0,32}}+
      (?P<sign>=&gt;|=>|:=|<-|&lt;-|=(?!=)|:(?!:)|\uff1a) (?:\*{{1,2}}(?=[ ]))? [ \t\xa0]{{0,32}}+
      (?:(?:[bru]|@)(?=["']))?  # a string's prefix, as in b"..."
  | (?P<tag>>|&gt;) (?:(?:<|&lt;)!\[CDATA\[ | (?=[^\s<]{{1,256}}(?:<|&lt;)/))
    # A call: setPassword("..."), or define("DB_PASSWORD", "...").
  | (?P<call>\(|["'],[ ]?)(?=["'][^\s"']{{1,256}}+["']\))
    # A sentence, or a flag.
  | (?P<verb>{_IS}|[ ]?[は是为為는은][ ]?) | (?P<owner>{_OWNER})(?:{_IS}|[ ]?:[ ]) | [ \t]
"""
_VALUE = rf"""\\"(?P<escaped>(?![,:}}\]])[^"\\\n]{{1,512}}+)\\"
  | "(?P<double>(?![,:}}\]][\s"]|[,}}\]]+$)(?:[^"\\\n]|\\.){{1,4096}}+)"
  | ['`\u2018\u201c\u300c](?P<single>[^'`\u2018\u2019\u201c\u201d\u300d\n]{{1,4096}}+)
      ['`\u2019\u201d\u300d]
  | (?P<bare>(?: [^\s"'`<>|\\,;&\u3000-\ud7af\uff00-\uffef]
      | (?:&amp;|&(?!amp;|[lg]t;)|;) (?![\w.-]{{1,40}}=|\s|$) ){{1,{_GLIMPSE}}}+)
"""
_ASSIGNMENT = re.compile(
    rf"(?=[acehjklmpstw]|[^\x00-\x7f]){_NAME}(?:{_JOINT})(?={_VALUE})", re.IGNORECASE | re.VERBOSE
)
# The value may come first: "use ... as the password", or "... is my new API key".
_VALUE_FIRST = re.compile(
    r"""(?<![^\s"'`(\u2018\u201c])(?P<value>[^\s"'`<>|\\(\u2018\u2019\u201c\u201d]{6,256}+)
    ["'`\u2019\u201d]?[ ](?:as|is|for(?=[ ]the[ ]password[.,]?(?:\n|\Z))|als|como|comme)[ ]
    (?:(?:the|an?|your|my|our|their|his|her|its|new|temporary|temp|initial|admin|root)[ ]){0,3}"""
    rf"{_NAME}(?![\w-]|[ ](?:reset|policy|manager|field|hash|error|page|endpoint|id|name)\b)",
    re.IGNORECASE | re.VERBOSE,
)
_REST_OF_VALUE = re.compile(r"[^\s\"'`<>|\\,;&]*+")
_LINE_END = re.compile(r"[ \t]*+(?:[\r\n]|\\n|\Z)")
_FLAG = re.compile(r"(?:--[a-z-]*|[ ]-store|[ ]-key)\Z|(?<!\w)(?:ENV|define) \w*\Z")

# Cursors have to survive, or the model could not ask a tool for its next page.
_HARMLESS_PREFIX = re.compile(
    r"(?i)(?:page|next|continuation|pagination|sync|cursor|idempotency|unexpected)[ _-]?\Z"
    r"|(?<![a-z])(?:has|is|use)[_-]?\Z"
)
_STAND_IN = re.compile(
    r"""[*x.\u2022#_-]+ | \$\{.* | \$\(.* | \$[A-Z_]+ | \{\{.* | \{\w*\}? | %\(?\w*\)?s | %\w+%
    | <.*> | &lt;.* | \[[A-Za-z ]*\]? | [\[{(]+ | (?:https?|arn):.*
    | (?i:null|nil|none|true|false|undefined|yes|no|n/a|str|string|required|optional|empty|blank
      |invalid|incorrect|wrong|expired|missing|unknown|hidden|masked|reset|changed|failed|ok|same)
    """,
    re.VERBOSE,
)
_CODE = re.compile(
    r"[A-Za-z_.]+(?:\(\)?|[(\[][A-Za-z_.]*)|[a-z_]+(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z0-9]+)+"
    r"|~?(?:/[a-z][\w.-]*)+/?"
)
_UNLIKE_A_WORD = re.compile(r"\d|[@#$%^&*+=]|[!?].")
_CODE_OR_ADDRESS = re.compile(r"[A-Z]{1,8}[_-]?\d{2,6}|0x[0-9A-Fa-f]+|[\w.+-]+@[a-z.-]+\.[a-z]+")
_ADDRESS = re.compile(r"[a-z.+-]+@[a-z.-]+\.[a-z]+")
_COMPLAINT = re.compile(r"(?i)(?:invalid|incorrect|wrong|expired) \Z")
_PASSPHRASE = re.compile(r"[a-z]{4,}(?:-[a-z]{4,}){2,}")
_GETTER = re.compile(r"(?i)(?:get|read|fetch|load|find|has)_?\Z")
_MEASURE = re.compile(r"(?i)\d{1,3}[+-][\w-]*|\d+(?:st|nd|rd|th)|[\d:/-]+[:/-]\d+|(?:sha|aes)-?\d+")


def named_secrets(text: str, lowered: str) -> Iterator[Span]:
    if not any(hint in lowered for hint in _HINTS):
        return
    done = 0
    for match in _ASSIGNMENT.finditer(text):
        start, end = match.span(match.lastgroup or 0)
        if start < done:
            continue
        if match["bare"]:
            end = start + len(match["bare"].rstrip(".)]}:?"))
        if _is_secret(match, text[start:end], end):
            if len(match["bare"] or "") >= _GLIMPSE and (rest := _REST_OF_VALUE.match(text, end)):
                end = rest.end()
            done = end
            yield start, end
    yield from (each.span("value") for each in _VALUE_FIRST.finditer(text) if _is_given(each))


def _is_given(match: re.Match[str]) -> bool:
    """Whether what stands before "as the password" is one, and does not merely describe it."""
    value = match["value"]
    if any(each.fullmatch(value) for each in (_STAND_IN, _CODE, _MEASURE, _ADDRESS)):
        return False
    is_odd = _UNLIKE_A_WORD.search(value) or _PASSPHRASE.fullmatch(value)
    return bool(is_odd) and (bool(match["password"]) or len(value) >= 16)


def holds_secret(key: str, value: str) -> bool:
    """Whether a field of structured data is a secret, going by its name."""
    name = _KEY.search(key, max(len(key) - 30, 0))
    if not name:
        return bool(_HEADER.fullmatch(key) and _UNLIKE_A_WORD.search(value))
    return bool(value) and not _is_harmless(name, value)


def _is_harmless(name: re.Match[str], value: str) -> bool:
    prefix = _HARMLESS_PREFIX.search(name.string, max(name.start() - 14, 0), name.start())
    return bool(prefix or _STAND_IN.fullmatch(value))


def _is_secret(match: re.Match[str], value: str, end: int) -> bool:
    """The less the text looks like an assignment, the more the value must look like a secret."""
    if not value or _is_harmless(match, value):
        return False
    if match["bare"] and _CODE.fullmatch(value):
        return False
    if re.fullmatch(r"\(#?\d+\)?", value) and not match["sign"]:
        return False  # a ticket's number after its subject: "Change of password (45792)"
    before = match.string[max(match.start() - 20, 0) : match.start()]
    is_odd = " " not in value and bool(_UNLIKE_A_WORD.search(value))
    if match["call"] and (_GETTER.search(before) or not (is_odd or match["call"] == "(")):
        return False
    is_loose = any(match.group("owner", "line_owner", "fence")) or _COMPLAINT.search(before)
    if is_loose and _CODE_OR_ADDRESS.fullmatch(value):
        return False  # "The password for SSO fails with: SAML-4012", "Invalid token: AUTH-12"
    if match["verb"] == " to " and _ADDRESS.fullmatch(value):
        return False  # "I sent the password to dana@example.com"
    is_one_value = " " not in value or (match["password"] or "").lower() == "passphrase"
    is_assigned = (
        any(match.group("sign", "tag", "block", "pair", "fence", "call"))
        or (_FLAG.search(before) and value[0] != "-")
        or (any(match.group("verb", "owner")) and not match["bare"] and is_one_value)
    )
    if not match["password"]:
        if is_assigned:
            return (is_odd and len(value) >= 8) or (len(value) >= 16 and " " not in value)
        is_stated = match[0].lower() != "token " or before.lower().endswith(("my ", "our "))
        return is_stated and is_odd and len(value) >= 16
    if not is_assigned:
        if match["password"].lower().startswith("cv"):
            return value.isdigit()
        is_stated = match[0].lower() not in ("secret ", "pwd ", "pass ") or "require" in before
        is_odd = is_odd or bool(_PASSPHRASE.fullmatch(value))
        return is_stated and is_odd and len(value) >= 6 and not _MEASURE.fullmatch(value)
    if match["sign"] in (":", "\uff1a") and match["bare"]:
        # "password: swordfish" is a setting, but "Reset password: click the link" is a sentence.
        return is_odd or bool(_LINE_END.match(match.string, end))
    return True
