import json
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.text.masking import MASK, mask, mask_json

RANDOM = "q7Zr2Lk9" + "Xw4Tb8Nc" * 4
PASSWORD = "hunter" + "2!x"
CARD = "4111" + "1111" * 3
TOKENS = [
    *(
        prefix + RANDOM
        for prefix in ("xox" + "b-12-", "xa" + "pp-1-", "sk-" + "ant-api03-", "sk-" + "proj-")
    ),
    *(prefix + "_" + RANDOM for prefix in ("ghp", "github_pat", "sk_live", "whsec", "npm", "hf")),
    "AK" + "IA" + "Q7ZR2LK9XW4TB8NC",
    "AI" + "za" + RANDOM,
    "gl" + "pat-" + RANDOM,
    "S" + f"G.{RANDOM[:22]}.{RANDOM}",
    "ey" + f"JhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}",
    CARD,
    "5555 5555 " + "5555 4444",
    "3782-822463" + "-10005",
]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "place", ["{}", "try {} again", "`{}`.", "a\\n{}\\nb", "x={},y", "鍵{}です"]
)
@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_token_goes_and_its_surroundings_stay(token, place):
    assert mask(place.format(token)) == place.format(MASK)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("postgres://app:{}@db.internal:5432/main", "p@ss:w0rd"),
        ("redis://:{}@cache", "swordfish"),
        ("<https://u:{0}@host.example/a|https://u:{0}@host.example/a>", PASSWORD),
        ("<http://u:{0}@host.example|u:{0}@host.example>", PASSWORD),
        ("postgres://app:<mailto:{0}@db.example|{0}@db.example>/main", "swordfish"),
        ("<https://x.example/?api_key={}&amp;page=2|the report>", RANDOM),
        ("https://x.example/f?sv=1&sig={}&se=2", RANDOM),
        ("https://hooks.slack" + ".com/services/{}", f"T01/B02/{RANDOM}"),
        ("DB_PASSWORD={}\nDB_PORT=5432", "swordfish"),
        ("db:\n  password: {}\n  port: 1", "swordfish"),
        ("Server=db;Pwd={};Database=main", PASSWORD),
        ("password = '{}'", "correct horse battery"),
        ('{{"clientSecret": "{}", "id": 7}}', 'a\\"b c'),
        ('body="{{\\"password\\":\\"{}\\"}}"', "swordfish"),
        ("*Password:* {} and it fails", PASSWORD),
        ("password: “{}”", "swordfish"),
        ("my password is {}.", PASSWORD),
        ("Password:\n{}\nThanks", PASSWORD),
        ("the password for admin is `{}`", PASSWORD),
        ("our API key is {}", RANDOM),
        ("aws_secret_access_key = {}", RANDOM + "/+a"),
        ("token={} next", RANDOM * 40),
        ("<password>{}</password>", "swordfish"),
        ("mysql --password {} --host db", "swordfish"),
        ("mysql -u root -p{} main", "S3cr3t" + "99"),
        ("user: dana pass: {}", PASSWORD),
        ("pw: {} thanks", PASSWORD),
        ("STRIPE_KEY={}", RANDOM),
        ("curl -u admin:{} https://x.example", PASSWORD),
        ("-H 'Authorization: Bearer {}' -v", RANDOM),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("Cookie: session={}\nHost: x", RANDOM + "; b=2"),
        ("cvv {}", "123"),
        ("API key:\n```\n{}\n```", RANDOM),
        ("*API key:* ```{}``` thanks", RANDOM),
        ("the token for staging:\n\n```text\n{}\n```", RANDOM),
        ("here is the password\n```{}```", "swordfish"),
        ("AWS Secret Access Key [None]: {}\nDefault region name [None]: eu-west-1", RANDOM),
        ("Password (staging): {}", PASSWORD),
        ("The password for the test account is {}, try it", PASSWORD),
        ("The password of our admin user: {}", PASSWORD),
        ("the API key that we use is {}", RANDOM),
        ("Password for the test account:\n{}", PASSWORD),
        ('the password is "{}"', "swordfish"),
        ("Das Passwort für das Testkonto lautet {}", PASSWORD),
        ("Le mot de passe du compte est {}", PASSWORD),
        ("Mot de passe : {}", "swordfish"),
        ("La contraseña es {}", PASSWORD),
        ("A senha do admin é {}", PASSWORD),
        ("Пароль: {}", PASSWORD),
        ("API-Schlüssel: {}", RANDOM),
        ("パスワードは{}です", PASSWORD),
        ("密码\uff1a{}", PASSWORD),
        ("비밀번호는 {} 입니다", PASSWORD),
        ("- name: DB_PASSWORD\n  value: {}\n- name: PORT\n  value: 5432", "swordfish"),
        ('[{{"name": "API_TOKEN", "value": "{}"}}]', RANDOM),
        ('&lt;add key="SmtpPassword" value="{}" /&gt;', "swordfish"),
        ("<name>db.password</name>\n<value>{}</value>", "swordfish"),
        ("ENV DB_PASSWORD {}", "swordfish"),
        ('const apiKey: string = "{}";', RANDOM),
        ('var password string = "{}"', "swordfish"),
        ('source.setPassword("{}");', "swordfish"),
        ("define('DB_PASSWORD', '{}');", PASSWORD),
        ("requests.get(url, auth=('dana', '{}'))", "swordfish"),
        ('new NetworkCredential(user, "{}")', "swordfish"),
        ("CREATE USER dana IDENTIFIED BY '{}';", "swordfish"),
        ("ALTER ROLE app WITH PASSWORD '{}';", "swordfish"),
        ("docker login -u dana -p {} registry.example", "swordfish"),
        ("docker login \\\n  -u dana \\\n  -p '{}'", "correct horse"),
        ("redis-cli -h cache -p 6379 -a {} ping", "swordfish"),
        ("sshpass -p {} ssh -p 2222 host", "swordfish"),
        ("sqlcmd -S db -U sa -P {}", PASSWORD),
        ("tool --pass {}", PASSWORD),
        ("API key (prod):\n```\n{}\n```", RANDOM),
        ("The API key we're using is {}", RANDOM),
        ("The password for the test account is {}.", "correct-horse-battery"),
        ("The password has been changed to {}", PASSWORD),
        ("Password for 'https://dana@git.example': {}", PASSWORD),
        ("| password | {} |", PASSWORD),
        ("requirepass {}", PASSWORD),
        ("password = b'{}'", PASSWORD),
        ('NSString *password = @"{}";', "swordfish"),
        ('#define WIFI_PASSWORD "{}"', "swordfish"),
        ("DB_PASSWORD_PROD={}", "swordfish"),
        ("API_KEY_2={}", RANDOM),
        ("passwordConfirmation: {}", PASSWORD),
        ("GITHUB_PAT={}", RANDOM),
        ("consumer_key: {}", RANDOM),
        ("client-key-data: {}", RANDOM),
        ("password: |\n  {}\nport: 1", "swordfish"),
        ("password: &gt;-\n  {}", PASSWORD),
        ("<Password><![CDATA[{}]]></Password>", PASSWORD),
        ("keytool -storepass {} -list", PASSWORD),
        ("curl -udana:{} https://x.example", PASSWORD),
        ("creds: dana / {}", PASSWORD),
        ("Credentials: dana:{}", PASSWORD),
        ("the password is still {}", PASSWORD),
        ("I set the password as {}", PASSWORD),
        ("The pw is {}", PASSWORD),
        ("Here is my token {}", RANDOM),
        ("The passphrase is “{}”", "correct horse battery"),
        ("Mot de passe\xa0: {}", PASSWORD),
        ("Mon mot de passe c'est {}", PASSWORD),
        ("Le jeton d'accès est {}", RANDOM),
        ("Mi clave es {}", PASSWORD),
        ('ConvertTo-SecureString "{}" -AsPlainText', "swordfish"),
        ("echo {} | docker login -u dana --password-stdin", "swordfish"),
        (f"{BEGIN}\n{{}}{END} is the key", f"{RANDOM}\n{RANDOM}\nAb==\n"),
        (f"{BEGIN}\n{{}}\nand then it was cut off", f"{RANDOM}\n{RANDOM}"),
    ],
    ids=lambda value: value[:12],
)
def test_a_secret_is_known_by_where_it_stands(place, secret):
    assert mask(place.format(secret)) == place.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "my password is not working",
        "The password is incorrect, and the token is expired.",
        "Reset password: click the link in the email",
        "the password is 12-characters long",
        "password: required",
        "password=${DB_PASSWORD} or password=******",
        "password = os.environ['DB'] or password = getPassword()",
        "Access denied (using password: YES)",
        "PWD=/home/dana",
        "the password is case-sensitive, and the old password was out-of-date",
        "The password for the test account is wrong, and the token for it is expired",
        "The password for SSO fails with: SAML-4012",
        "I reset the password for Dana. Her order is 55810042",
        "The password reset for order 5 is ORD-2026-99812",
        "Password for this account:\ndana@x.example",
        "I sent the password to dana@x.example",
        "Invalid password: AUTH-4012, and invalid token: AADSTS50126",
        "PASSWORD_MIN_LENGTH=12 TOKEN_TESTER=dana_2024_a LOG_PATH=logs2024",
        "PRIMARY_KEY=customer_id_2024",
        "The password is still wrong, and the password2 field is empty",
        "login: https://sso2.example/a, login: sso.example:8443/start, login failed:AUTH-4012",
        "Wrong API key:\n```\n401 Unauthorized\n```",
        "commit:\n```\n3f786850e387550fdab836ed7e6dc881de23001b\n```",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db",
        'fields = ("user", "password", "email"); getSecret("prod/db2")',
        "docker login --password-stdin -u dana && docker run -p 8080:80 app",
        "docker login -p $TOKEN; redis-cli -p 6379 ping",
        "Das Passwort ist abgelaufen. パスワードは正しいです。密码\uff1a不正确",
        "mysql -u root -p main --port=3306 -P3306",
        "first pass: finished, second pass: 1200ms, pass=123456, bypass: route66",
        "SORT_KEY=created_at_desc SSH_KEY=/home/dana/.ssh/id_ed25519",
        "max_tokens=4096 next_page_token=Zm9vYmFyMTIzNDU2Nzg5MA",
        "invalid token: ERR_TOKEN_EXPIRED_401",
        "Use Bearer authentication for the task-management-dashboard-v2",
        "ERR_CONN_RESET 0x80070005 ORA-12154",
        "request 550e8400-e29b-41d4-a716-446655440000",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "<@U024BE7LH> in C024BE91L at 1712345678.000200, p1712345678000200",
        f"order #{CARD}, ratio 0.{CARD}, batch {CARD}77",
        "4111 1111 1111 1112 fails the checksum, 9111111111111110 has no issuer",
        "https://x.example:8443/u/@dana ssh://git@x.example:22 https://x.example:80?to=a@b.example",
        "<mailto:dana@x.example|dana@x.example>",
        f"It starts with {BEGIN} and ends with {END}",
        '{"label": "Password:", "hint": "none"}',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_what_no_store_accepts_is_dropped_and_hides_nothing():
    assert mask(f"a\ud800b {TOKENS[0][:2]}\x00{TOKENS[0][2:]}") == f"ab {MASK}"


def test_a_masked_url_still_parses():
    assert urlsplit(mask(f"https://u:{PASSWORD}@host.example/a")).hostname == "host.example"


def test_numbers_in_json_lines_become_strings():
    masked = mask(f'{{"card": {CARD}}}\n{{"password":12345678,"n":1}}')
    assert [json.loads(line) for line in masked.splitlines()] == [
        {"card": MASK},
        {"password": MASK, "n": 1},
    ]


def test_an_event_keeps_its_ids_and_loses_a_secret_that_formatting_split_off():
    def event(token, password):
        leaves = [{"type": "text", "text": "password: "}, {"type": "text", "text": password}]
        return {
            "token": token,
            "event_time": 1712345678,
            "event": {
                "ts": "1712345678.000200",
                "text": f"password: `{password}`",
                "blocks": [{"type": "rich_text", "elements": leaves}],
            },
        }

    original = event(RANDOM, PASSWORD)
    assert mask_json(original) == event(MASK, MASK)
    assert original == event(RANDOM, PASSWORD)


def test_keys_give_values_away():
    kept = {"nextPageToken": RANDOM, "has_password": True, "key": "OPS-1", "order_id": int(CARD)}
    secret = {"apiKey": "abc", "db_password": 1234, "Authorization": f"X {RANDOM}", "n": int(CARD)}
    assert mask_json(kept | secret) == kept | dict.fromkeys(secret, MASK)
    assert mask_json({"name": "DB_PASSWORD", "value": "abc"})["value"] == MASK


def test_depth_is_no_obstacle():
    value = TOKENS[0]
    for _ in range(5000):
        value = [value]
    value = mask_json(value)
    while isinstance(value, list):
        (value,) = value
    assert value == MASK


PIECES = [*TOKENS, *"\"'\\:=@ \n,}]<>|&\x00", BEGIN, END, PASSWORD, RANDOM]
PIECES += ["password", "token", "password: ", "secret=", " is ", "https://u:", "Bearer "]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join)
values = st.recursive(
    texts | st.sampled_from([int(CARD), 1.5, None, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=300)
@given(texts)
def test_masking_twice_changes_nothing_more(text):
    assert mask(mask(text)) == mask(text)


@settings(max_examples=150)
@given(values, st.sampled_from([None, 2]))
def test_json_stays_json(value, indent):
    masked = mask(json.dumps([value], indent=indent))
    assert isinstance(json.loads(masked), list)
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "place",
    [
        "use {} as the password",
        "Log in with `{}` as your temporary password.",
        "{} is my new password",
        "Nimm {} als Passwort",
        "htpasswd -b f kim {}",
        "sudo htpasswd -c -B -C 10 -b /etc/nginx/.htpasswd kim '{}' && reload",
        "htpasswd -nbB kim {} > users",
        "htpasswd -nb kim {} and then restart",
    ],
)
def test_a_password_before_its_name_or_among_arguments_is_masked(place):
    assert mask(place.format("Xk3-vv9Q")) == place.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "Alteração de Senha (45792)",
        "Reset password (#123456)",
        "Use something as the password",
        "We use 1Password as the password manager",
        "Use $DB_PASS as the password",
        "htpasswd -c users kim then type it",
    ],
)
def test_talk_about_a_password_is_left_alone(text):
    assert mask(text) == text
