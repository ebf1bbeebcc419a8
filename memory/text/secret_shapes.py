"""Secrets that are known by their shape: vendors' tokens, private keys, URLs and cards.

To stay linear, a repeat that can fail is either bounded or cannot run over the next place where
its own pattern might start.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Span = tuple[int, int]

# In JSON and in logs a line often begins after a written-out `\n`.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_URL_USER = r"[^\s:/?#<>|\"\\\[]{0,128}+"
_URL_PASSWORD = r"[^\s/<>|\"\\]{1,256}"


@dataclass(frozen=True)
class _Rule:
    """Each group of the pattern is a secret. It runs only on text that has one of the hints."""

    hints: tuple[str, ...]
    pattern: str
    confirm: Callable[[re.Match[str]], object] = bool


def _token(hints: str, shape: str) -> _Rule:
    return _Rule(tuple(hints.split()), rf"(?a){_EDGE}((?:{shape})[\w-]*+)")


def _flag(programs: str, flag: str) -> _Rule:
    """A short flag that takes a password in these programs, and means something else in others."""
    return _Rule(
        tuple(programs.split("|")),
        rf"(?:{programs})[\w-]{{0,8}}+"
        rf"(?:(?: \\\n)? ++[^\s|;&]{{1,128}}+){{0,12}}?(?: \\\n)? ++{flag}"
        r"['\"\u2018\u201c]?((?<=['\"\u2018\u201c])[^\n'\"\u2019\u201d$]{1,256}+"
        r"|(?!-|&lt;)[^\s'\"`\\$<]++)",
    )


def _is_random(match: re.Match[str]) -> bool:
    """Tells a credential from the words of a sentence or a slug."""
    return bool(re.search(r"[0-9=]|[a-z][A-Z]|[A-Za-z]{20}", match[1]))


def _is_url_password(match: re.Match[str]) -> bool:
    return not re.fullmatch(r"\$\{?[A-Z_]+\}?|\{.*\}|\*+|\d+[?#,].*", match[1])


def _is_like_password(match: re.Match[str]) -> bool:
    """For names that also mean other things, as in "pass: 12/15" and "first pass: done"."""
    return bool(re.search(r"[A-Za-z]", match[1]) and re.search(r"\d|[!@#%^&*+].", match[1]))


def _is_key(match: re.Match[str]) -> bool:
    return _is_like_password(match) and not match[1].startswith(("/", "~", "."))


_CARD_BRANDS = re.compile(
    r"(?=.{16}$)(?:4|5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720|6011|62|64[4-9]|65|35[2-8])"
    r"|(?=.{15}$)3[47]|(?=.{14}$)3(?:0[0-5]|[68])"
)
_OTHER_NUMBER = re.compile(
    r"(?i)(?:order|invoice|tracking|ticket|serial|transaction|reference|(?<![a-z])id|(?-i:Id))"
    r"[ _-]?(?:number|no|id)?(?: is)?[\s\"':=#.]*\Z"
)


def _is_card(match: re.Match[str]) -> bool:
    digits = re.sub(r"\D", "", match[1])
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    if not _CARD_BRANDS.match(digits) or (sum(map(int, digits[::-2])) + sum(doubled)) % 10:
        return False
    # One long number in ten passes the checksum, so a label that says otherwise is believed.
    label = _OTHER_NUMBER.search(match.string, max(match.start() - 30, 0), match.start())
    return digits != match[1] or not label


_RULES = (
    _token("xox xapp-", r"(?:xoxe\.)?(?:xox[a-z]|xapp)-[\w-]{10}"),
    _Rule(("sk-",), rf"(?a){_EDGE}(sk-(?:ant-[\w-]{{10}}|[\w-]{{20}})[\w-]*+)", _is_random),
    _token("k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10}"),
    _token("akia asia", r"(?:AKIA|ASIA)[A-Z0-9]{16}"),
    _token("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"(?:gh[pousr]|github_pat)_\w{20}"),
    _token("glpat- glrt- glsa_", r"gl(?:pat-|rt-|sa_)[\w-]{20}"),
    _token("aiza ya29. gocspx-", r"AIza[\w-]{30}|(?:ya29\.|GOCSPX-)[\w-]{20}"),
    _token("npm_ hf_ gsk_ ntn_", r"(?:npm|hf|gsk|ntn)_[A-Za-z0-9]{30}"),
    _token("pypi-age dckr_pat_ lin_api_", r"(?:pypi-AgE|dckr_pat_|lin_api_)[\w-]{20}"),
    _token("shpat_ shpss_ dop_v1_ dapi", r"(?:shp(?:at|ss)_|dop_v1_|dapi)[a-f0-9]{32}"),
    _token("sq0 hvs. sntry", r"(?:sq0(?:atp|csp)-|hvs\.|sntry[su]_)[\w-]{20}"),
    _token("atatt", r"ATATT[\w=-]{20,}+"),
    _token("sg.", r"SG\.[\w-]{16,32}+\.[\w-]{16}"),
    # A JWT. Starting only at the front of a word keeps a long run of near misses linear.
    _Rule(("eyj",), r"(?a)(?:(?<![\w-])|(?<=\\[nrt]))(eyJ[\w-]{8,}+(?:\.[\w-]++){1,4})"),
    _Rule(
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/[a-z]{1,12}|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,}+)",
    ),
    _Rule(
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])*+"
        r"((?:[^-]++|-(?!----))++(?=-----END)"
        r"|(?:(?:\s|\\[nr]|&gt;|>)*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))++)",
        _is_random,
    ),
    _Rule(("bearer",), rf"(?ai){_EDGE}bearer[ \t]{{1,4}}([\w.~+/-]{{8,}}+=*+)", _is_random),
    _Rule(
        ("authorization",),
        r"(?ai)authorization[\\\"']{0,2} ?[:=] ?[\\\"']{0,2}(?:basic|bearer|token|apikey|ssws) "
        r"([\w.~+/:-]{6,}+=*+)",
    ),
    _Rule(
        ("cookie:",),
        r"(?i)cookie: ?[\w.-]{1,64}=([^\s\"'\\;]{8,}+(?:; ?[^\s\"'\\;=]++=[^\s\"'\\;]*+)*+)",
    ),
    _Rule(("sig=", "signature="), r"(?ai)[?&;](?:sig|[a-z-]{0,12}signature)=([\w%+/=-]{16,}+)"),
    _Rule(("curl ",), r" (?:-u ?|--user[ =])['\"]?[^\s:'\"]{1,128}+:(?!\d+\s)([^\s'\"\\$<]++)"),
    _flag("mysql|mariadb", "-p"),
    _flag("docker login|podman login|registry login|az login|oc login|cf login", "-p[ =]?"),
    _flag("mongosh|mongodump|mongorestore|mongoexport|mongoimport|cqlsh", "-p[ =]?"),
    # With -b the password is the last argument, after the file (unless -n) and the user.
    _Rule(
        ("htpasswd",),
        r"htpasswd(?=(?: ++-\w++(?: \d++)?){0,6}? ++-[A-Za-z]{0,8}b)(?: ++-\w++(?: \d++)?){1,6}+"
        r"(?:(?<=n)|(?<=n\w)|(?<=n\w\w)|(?<=n -\w)| ++[^\s|;&>]{1,256}+) ++[^\s|;&>]{1,128}+ ++"
        r"['\"]?((?<=['\"])[^\n'\"$]{1,256}+|(?!&[lg]t;)[^\s'\"`\\$<>|]++)",
    ),
    _Rule(("sshpass",), r"sshpass -p ?['\"]?([^\s'\"`\\$<]++)"),
    _Rule(
        ("-stdin",),
        r"echo (?:-n )?['\"]?([^\s'\"$|]{1,256}+)['\"]? ?\|[^\n|]{1,200}--password-stdin",
    ),
    _Rule(("-securestring",), r"(?i)ConvertTo-SecureString (?:-String )?['\"]([^\n'\"$]++)"),
    _flag("redis-cli|valkey-cli", "-a "),
    _flag("sqlcmd|mosquitto_|unzip", "-P ?"),
    _flag("ldapsearch|ldapadd|ldapmodify|ldapwhoami", "-w ?"),
    _Rule(
        ("identified ", "password '"),
        r"(?:(?i:identified (?:with \w+ )?by|with password)|PASSWORD) '([^\s']{1,256}+)'",
    ),
    # A user and a password as two arguments: auth=("dana", "..."), or BasicAuth("dana", "...").
    _Rule(
        ("auth", "credential", "login("),
        r"(?i)(?:auth|credentials?|login)(?: ?[=:] ?[(\[]|\()\s{0,16}+"
        r"(?:['\"][^'\"\n]{0,128}+['\"]|[\w.]{1,64}+),\s{0,16}+['\"]([^'\"\n]{1,256}+)['\"]\s{0,16}+[)\]]",
    ),
    # A user and a password as one value: "creds: dana / ...", or "Credentials: dana:...".
    _Rule(
        ("cred", "login"),
        r"(?i)(?:creds|credentials|login)(?::| are:?| is:?) [\w.@+-]{1,64}+(?::| / )"
        r"(?!/|\d+/)([^\s'\"`\\$<,;]{6,256}+)",
        _is_like_password,
    ),
    _Rule(
        ("pass", "pw"),
        rf"(?i){_EDGE}(?<!-)(?:pass|pw)[*_]? ?[:=][*_]? ?['\"`]?"
        r"(?![\d.]{1,12}[a-z]{1,2}\b)([^\s'\"`\\$<,;]{6,256}+)",
        _is_like_password,
    ),
    _Rule(
        ("_key",),
        r"(?<=[A-Z0-9])(?<!PUBLIC)(?<!IDEMPOTENCY)(?<!CACHE)(?<!PARTITION)(?<!OBJECT)"
        r"(?<!PRIMARY)_KEY ?[=:] ?['\"]?([\w+/=.~-]{12,}+)",
        _is_key,
    ),
    _Rule(("@",), rf"://{_URL_USER}:({_URL_PASSWORD})@(?=[\w\[])", _is_url_password),
    # Chat clients take `password@host` for an address, and repeat a URL as its own label.
    _Rule(
        ("<mailto:",), rf"://{_URL_USER}:[^\s<]{{0,64}}<mailto:([^\s@|]{{1,256}})@[\w.-]++\|(\1)@"
    ),
    _Rule(("@",), rf"\|(?!mailto:){_URL_USER}:({_URL_PASSWORD})@[^\s<>|]{{1,256}}+>"),
    _Rule(
        ("",),
        r"(?a)([2-6](?:(?<![\w-].)|(?<=\\[nrt].)|(?<=[a-z]-.))(?<!\d\..)\d{3}"
        r"(?:\d{10,12}|(?:[ \xa0.-]\d{4}){3}|[ \xa0.-]\d{6}[ \xa0.-]\d{4,5}))(?!\w|[.-]\d)",
        _is_card,
    ),
)
_BY_HINT = tuple((hint, rule) for rule in _RULES for hint in rule.hints)


def shaped_secrets(text: str, lowered: str) -> Iterator[Span]:
    for rule in {rule for hint, rule in _BY_HINT if hint in lowered}:
        for match in re.finditer(rule.pattern, text):
            if rule.confirm(match):
                yield from (match.span(group + 1) for group in range(match.re.groups))
