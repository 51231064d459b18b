import subprocess
import sys

import pytest

from support.shop import LAST_NIGHT, open_shop
from support.site import TOKEN, site_of

ODD = [
    "",
    " ",
    "0",
    "-1",
    "9" * 30,
    "999999999999999",
    "\0",
    "é",
    "../x",
    "00010101",
    "99991231",
    "latest",
    "x" * 300,
]
RUN = f"/graphs/orders/runs/{LAST_NIGHT}"
QUERIES = {
    "/": "page search all",
    "/graphs/orders": "last page",
    "/graphs/exports": "last",
    "/graphs/orders/calendar": "last asset",
    "/graphs/orders/runs": "before",
    "/graphs/orders/backfill": "start end first last max_parallel select timezone params.region other",
    "/graphs/exports/backfill": "first partition timezone",
    RUN: "node attempt member view tab",
    f"{RUN}?view=timeline": "page",
    "/graphs/exports/runs/latest": "member members attempt",
    "/assets": "asset page",
    "/backfills": "before",
    "/api/v1/graphs/clickstream/grid": "last",
    "/api/v1/graphs/orders/why": "partition",
}

# Without real names, nearly every request would end at a 404.
SETTINGS = f"""
[dictionaries]
graphs.values = ["orders", "orders", "orders", "exports"]
partitions.values = ["{LAST_NIGHT}", "latest"]
nodes.values = ["convert_currency", "raw_orders", "upload"]
ids.values = ["orders", "BACKFILL"]
days.values = ["2026-09-01", "2026-09-20", "0001-01-01", "9999-12-31"]

[parameters]
"path.graph" = {{ dictionary = "graphs", probability = 0.9 }}
"path.partition" = {{ dictionary = "partitions", probability = 0.9 }}
"path.node" = {{ dictionary = "nodes", probability = 0.9 }}
"path.id" = {{ dictionary = "ids", probability = 0.9 }}
"body.graph" = {{ dictionary = "graphs", probability = 0.9 }}
"body.start" = {{ dictionary = "days", probability = 0.9 }}
"body.end" = {{ dictionary = "days", probability = 0.9 }}
"""


@pytest.mark.parametrize("url", QUERIES)
def test_no_query_breaks_a_page(shop, url):
    path, _, kept = url.partition("?view=")
    for name in QUERIES[url].split():
        for value in ODD:
            response = shop.get(path, params={name: value} | ({"view": kept} if kept else {}))
            assert response.status_code in (200, 400, 404), response.url


def test_no_partition_in_a_path_breaks_a_page(shop):
    for graph in "orders", "exports", "clickstream":
        for value in *(each for each in ODD if each != "\0"), "%00", "9999-12-31T23", "0001-01-01T00":
            response = shop.get(f"/graphs/{graph}/runs/{value}")
            assert response.status_code in (200, 400, 404), response.url


def test_schemathesis_finds_no_server_error_and_no_answer_off_the_schema(tmp_path):
    with open_shop(tmp_path / "store", days=3) as lab, site_of(lab.client) as site:
        backfill = site.act("/backfills", {"graph": "orders", "start": "2026-09-01", "end": "2026-09-09"})[
            "id"
        ]
        (tmp_path / "schemathesis.toml").write_text(SETTINGS.replace("BACKFILL", backfill))
        options = {
            "--header": f"Authorization: Bearer {TOKEN}",
            "--checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
            "--phases": "fuzzing",
            "--max-examples": "12",
            "--seed": "1",
            "--suppress-health-check": "all",
        }
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.base_url}/api/v1/openapi.json"]
        command += (word for pair in options.items() for word in pair)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        operations = sum(map(len, site.api("/openapi.json")["paths"].values()))
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {operations}\n" in done.stdout
