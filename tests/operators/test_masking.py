import base64
import json
import textwrap
from itertools import pairwise
from urllib.parse import quote, quote_plus

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.attempts import value
from swale.operators.masking import MaskedStream, Masker, mask

SECRET = 'p@ss/w0rd "é" +>>>???'
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nAQ==\n-----END KEY-----\n"


def streamed(masker, pieces):
    stream = MaskedStream(masker)
    return b"".join([*map(stream.feed, pieces), stream.finish()])


@pytest.mark.parametrize(
    "name",
    [
        "TOKEN",
        "GITHUB_TOKEN",
        "secret_name",
        "DB_PASSWORD",
        "PGPASSWORD",
        "X_CREDENTIALS",
        "SLACK_WEBHOOK_URL",
        "OPENAI_API_KEY",
        "AWS_SECRET_ACCESS_KEY",
        "SSH_PRIVATE_KEY",
    ],
)
def test_a_variable_that_is_named_like_a_secret_is_masked_from_eight_characters(name):
    assert mask("<12345678>", {name: "12345678"}) == "<***>"
    assert mask("<1234567>", {name: "1234567"}) == "<1234567>"


@pytest.mark.parametrize("name", ["TOKENIZERS_PARALLELISM", "SECRETARY", "API_KEY_ID", "HOME"])
def test_other_variables_are_masked_only_when_listed(name):
    assert mask("<12345678>", {name: "12345678"}) == "<12345678>"
    assert mask("<abc>", {name: "abc"}, [name]) == "<***>"


def test_an_empty_or_unset_secret_masks_nothing():
    assert mask("a b", {"A": "", "B": " "}, ["A", "B", "C"]) == "a b"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://me:pw@db/x", "postgres://me:***@db/x"),
        ("redis://:p@ss:1@db and a@b.c", "redis://:***@db and a@b.c"),
        ("http://host:80/a@b", "http://host:80/a@b"),
        ('{"u":"http://host:80","e":"a@b"}', '{"u":"http://host:80","e":"a@b"}'),
        ("ssh://git@host:22/x", "ssh://git@host:22/x"),
    ],
)
def test_the_password_of_any_url_is_masked(text, masked):
    assert mask(text, {}) == masked


def test_the_password_in_a_variables_url_is_masked_alone_too_unless_it_is_a_mere_word():
    environ = {"A": "postgres://me:hun%40ter2@db", "B": "postgres://postgres:postgres@db"}
    assert mask("hun@ter2 hun%40ter2 postgres", environ) == "*** *** postgres"


@pytest.mark.parametrize(
    "spelling",
    [
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_the_usual_encodings_are_masked(spelling):
    assert mask(f"<{spelling}>", {"TOKEN": SECRET}) == "<***>"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("user", ["", "a", "me"])
@pytest.mark.parametrize("secret", [SECRET, SECRET * 9])
def test_a_secret_is_masked_within_longer_base64(encode, user, secret):
    masked = mask(encode(f"{user}{secret}\n".encode()).decode(), {"TOKEN": secret})
    assert "***" in masked
    assert len(masked) < 14


def test_a_secret_of_several_lines_is_masked_whole_and_line_by_line():
    environ = {"SSH_PRIVATE_KEY": KEY}
    assert mask(KEY, environ) == "***\n"
    assert "MIIE" not in mask(textwrap.indent(KEY, "log: "), environ)


def test_secrets_that_overlap_leave_no_part_of_either():
    assert mask("<abcdefghijkl>", {"A_TOKEN": "abcdefgh", "B_TOKEN": "efghijkl"}) == "<***>"


FRAGMENTS = ["abcdefgh", "efghijkl", "abcd", "ijkl", "x://", "u:", "pw", "@", "/", ":", " ", "\n", "h:/"]
MASKER = Masker().adding(["abcdefgh", "efghijkl", "u:abcd", "@ \nh"])


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=20), st.lists(st.integers(0, 80), max_size=30))
def test_where_a_stream_is_split_makes_no_difference(fragments, cuts):
    text = "".join(fragments)
    bounds = [0, *sorted(cuts), 1000]
    pieces = [text[start:end].encode() for start, end in pairwise(bounds)]
    assert streamed(MASKER, pieces) == MASKER.text(text).encode()
    assert streamed(MASKER, [letter.encode() for letter in text]) == MASKER.text(text).encode()


def test_a_stream_holds_back_only_what_could_begin_a_secret():
    stream = MaskedStream(Masker().adding(["hunter2!"]))
    assert stream.feed(b"50% done") == b"50% done"
    assert stream.feed(b" hunt") == b" "
    assert stream.feed(b"ing\n") == b"hunting\n"


def test_a_stream_does_not_hold_an_endless_url_or_secret():
    stream = MaskedStream(Masker().adding(["aaaaaaaa"]))
    assert len(stream.feed(b"x://" + b"b" * 100_000)) > 90_000
    for _ in range(10):
        stream.feed(b"a" * 100_001)
    assert len(stream.finish()) < 20


def test_the_masked_copy_of_json_is_json():
    masker = Masker().adding(['a"b\nc', "4711", "null"])
    output = json.dumps({'a"b\nc': ['<a"b\nc>', 47110, 5, None]}, separators=(",", ":")).encode()
    assert json.loads(masker.json(output)) == {"***": ["<***>", "***", 5, None]}
    assert masker.json(b'{"a":null}') is None


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"password": SECRET}),
        json.dumps({"password": SECRET}, ensure_ascii=False).replace("/", "\\/"),
    ],
)
def test_text_that_a_log_would_mask_is_masked_as_an_output_too(text):
    masker = Masker().adding([SECRET])
    assert "***" in masker.text(text)
    assert json.loads(masker.json(msgspec.json.encode([text]))) == [masker.text(text)]


def test_a_planted_secret_is_in_no_log_and_no_error(bench, monkeypatch):
    monkeypatch.setenv("PLAIN", "planted-value")
    command = (
        'printf planted- >&2; echo between; sleep 0.05; echo value >&2; echo "$PLAIN" | base64;'
        "printf '%s%0505d' \"$PLAIN\" 0 >&2; exit 1"
    )
    job = bench.shell(command, run={"secrets": ("PLAIN",)})
    assert bench.run(job).error == "`sh` exited with 1: ***\n***" + "0" * 505
    assert bench.log(job).count(b"***") == 3
    assert b"planted" not in bench.log(job)


def test_an_output_keeps_its_secret_and_gets_a_masked_copy(bench):
    job = bench.shell(
        """printf '{"data_version": "%s"}' "$API_TOKEN" """,
        {"env": {"API_TOKEN": "{{ upstream.login }}"}},
        inputs={"login": "from-upstream"},
    )
    outcome = bench.run(job)
    assert value(outcome) == {"data_version": "from-upstream"}
    assert json.loads(outcome.masked) == {"data_version": "***"}
    assert outcome.version not in (None, "***", "from-upstream")
    assert bench.log(job) == b'{"data_version": "***"}'
