import re

import pytest

from support.site import TOKEN, Page
from swale.web.rendering import STATIC_URL

# It changes nothing, so it shows what the gate lets through.
PREVIEW = {
    "url": "/api/v1/backfills/preview",
    "json": {"graph": "orders", "start": "2026-09-01", "end": "2026-09-02"},
}


@pytest.fixture
def stranger(shop):
    with shop.stranger() as made:
        yield made


@pytest.fixture
def visitor(stranger):
    stranger.get(f"/?token={TOKEN}")
    return stranger


def test_nothing_but_healthz_is_open(shop, stranger):
    routes = shop.api("/openapi.json")["paths"]
    asked = [(method, re.sub(r"{\w+}", "orders", route)) for route in routes for method in routes[route]]
    others = "/", "/graphs/orders", "/metrics", "/api/v1/openapi.json", f"{STATIC_URL}/main.js", "/nothing"
    asked += [("get", path) for path in (*others, "/healthz/", "/healthz%2F..%2Fmetrics")]
    asked += [("options", "/api/v1/graphs"), ("post", "/healthz")]
    assert len(asked) > 40
    assert {stranger.request(method, path).status_code for method, path in asked} == {401}
    assert stranger.get("/healthz").json() == {"status": "ok"}
    assert stranger.head("/healthz").status_code == 200


@pytest.mark.parametrize(
    "header",
    ["Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", b"Bearer \xff"],
)
def test_only_the_token_itself_is_a_bearer_token(stranger, header):
    response = stranger.get("/api/v1/graphs", headers={"Authorization": header})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


def test_the_api_does_not_take_the_token_in_its_url(stranger):
    assert stranger.get(f"/api/v1/graphs?token={TOKEN}").status_code == 401


def test_the_link_signs_in_and_loses_its_token(stranger):
    response = stranger.get(f"/graphs/orders/runs/latest?node=segments&token={TOKEN}")
    assert (response.status_code, response.headers["location"]) == (
        303,
        "/graphs/orders/runs/latest?node=segments",
    )
    cookie = response.headers["set-cookie"]
    assert "httponly" in cookie.lower() and "samesite=lax" in cookie.lower() and TOKEN not in cookie
    assert stranger.get(response.headers["location"]).status_code == 200


@pytest.mark.parametrize("path", ["//elsewhere.invalid/", "/%5Celsewhere.invalid", "/%2Felsewhere.invalid"])
def test_signing_in_never_leads_to_another_host(stranger, path):
    response = stranger.get(f"{stranger.base_url}{path}?token={TOKEN}")
    assert re.match(r"/[^/\\]", response.headers["location"])


def test_the_form_signs_in_to_the_page_that_was_asked_for(stranger):
    (action,) = Page(stranger.get("/assets?search=sales").text).values("action")
    wrong = stranger.post(action, data={"token": "wrong"})
    assert (wrong.status_code, "set-cookie" in wrong.headers) == (401, False)
    assert "not this server's token" in Page(wrong.text).text
    assert stranger.post(action, data={"token": TOKEN}).headers["location"] == "/assets?search=sales"
    assert stranger.get("/").status_code == 200


def test_a_made_up_cookie_does_not_sign_in(visitor):
    (name,) = visitor.cookies
    visitor.cookies.clear()
    for value in "", TOKEN, "0" * 64:
        assert visitor.get("/", headers={"Cookie": f"{name}={value}"}).status_code == 401


def test_signing_out_ends_it(visitor):
    visitor.post("/sign-out", headers={"Sec-Fetch-Site": "same-origin"})
    assert visitor.get("/").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_post_from_another_site_is_refused(shop, visitor, headers):
    assert [each.post(**PREVIEW, headers=headers).status_code for each in (visitor, shop)] == [403, 403]


def test_the_cookie_makes_a_change_only_with_proof_of_origin(visitor):
    assert visitor.post(**PREVIEW).status_code == 403
    for headers in {"Origin": str(visitor.base_url)}, {"Sec-Fetch-Site": "same-origin"}:
        assert visitor.post(**PREVIEW, headers=headers).status_code == 200


def test_every_answer_forbids_foreign_and_inline_content(shop, stranger):
    for response in *map(shop.get, ("/", "/nothing", "/api/v1/graphs")), stranger.get("/"):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy and "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|http|\*", policy)
        assert (response.headers["x-content-type-options"], response.headers["cache-control"]) == (
            "nosniff",
            "no-store",
        )


def test_a_body_past_the_limit_is_refused(shop):
    order = {**PREVIEW["json"], "select": ["x" * 1_100_000]}
    assert "error" in shop.act("/backfills/preview", order, 413)
