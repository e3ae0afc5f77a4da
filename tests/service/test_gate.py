import json
import socket

import pytest
from fastapi.testclient import TestClient

from asktwice.core.errors import InputError
from asktwice.service import ServiceOptions, create_app
from asktwice.service.gate import MAX_BODY
from tests.service.harness import PLAIN, scripted, service

JSON = {"content-type": "application/json"}
ROW = {"question": PLAIN}


def refusal(response):
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return response.status_code, error["code"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "clinic.example", "localhost.example"])
def test_an_address_beyond_loopback_needs_a_key(host, monkeypatch):
    monkeypatch.setenv("ASKTWICE_API_KEY", " ")
    with pytest.raises(InputError, match="Set ASKTWICE_API_KEY"):
        ServiceOptions(host=host)
    monkeypatch.setenv("ASKTWICE_API_KEY", "opensesame")
    assert "opensesame" not in repr(ServiceOptions(host=host))


def test_with_a_key_every_route_with_data_wants_it(tmp_path):
    with service(api_key="opensesame", store=tmp_path) as client:
        paths = client.get("/openapi.json").json()["paths"]
        routes = [(verb, path) for path, verbs in paths.items() for verb in verbs if path != "/health"]
        assert len(routes) >= 14
        for verb, path in routes:
            for header in ({}, {"authorization": "Bearer open"}, {"authorization": "Basic opensesame"}):
                assert refusal(client.request(verb, path, json=ROW, headers=header)) == (
                    401,
                    "invalid_api_key",
                )
        assert client.post("/v1/assess", json=ROW, headers={"authorization": "Bearer opensesame"}).is_success
        open_to_all = ("/", "/page/main.js", "/page/view.css", "/page/view.js", "/health", "/docs")
        assert all(client.get(path).is_success for path in open_to_all)
        assert client.get("/page/assessment.html").status_code == 404


def test_with_a_review_key_the_askers_key_opens_no_stored_answer(tmp_path):
    with service(api_key="askers", review_key="experts", store=tmp_path) as client:
        asker, expert = ({"authorization": f"Bearer {key}"} for key in ("askers", "experts"))
        paths = client.get("/openapi.json").json()["paths"]
        routes = [(verb, path) for path, verbs in paths.items() for verb in verbs if "reviews" in path]
        opened = [each for each in routes if client.request(*each, json={}, headers=asker).status_code != 401]
        assert (len(routes) > 5, opened) == (True, [("get", "/v1/reviews/counts")])
        assert client.get("/v1/reviews", headers=expert).is_success
        assert client.post("/v1/assess", json=ROW, headers=expert).is_success


@pytest.mark.parametrize("options", [{"on_review": "withhold"}, {"api_key": "askers"}])
def test_where_askers_are_not_the_reviewers_the_queue_is_shut_without_its_own_key(tmp_path, options):
    with service(store=tmp_path, **options) as client:
        client.headers["authorization"] = "Bearer askers"
        assert refusal(client.get("/v1/reviews")) == (403, "review_queue_shut")
        assert refusal(client.put("/v1/reviews/1/mark", json={"correct": True})) == (403, "review_queue_shut")
        assert client.get("/v1/service").json()["review_queue"] == "shut"


def test_without_a_key_a_forwarded_request_is_refused():
    with service(allow_hosts=("guard.example",)) as client:
        for name in ("X-Forwarded-For", "X-Forwarded-Proto", "Forwarded", "X-Real-IP", "Via", "Host"):
            forwarded = client.post("/v1/assess", json=ROW, headers={name: "guard.example"})
            assert refusal(forwarded) == (403, "forwarded_without_key")
        with socket.create_connection((client.base_url.host, client.base_url.port)) as plain_nginx:
            plain_nginx.sendall(b"GET /v1/service HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
            assert plain_nginx.recv(12) == b"HTTP/1.1 403"


@pytest.mark.parametrize("host", ["elsewhere.example", "localhost.example:80", "192.0.2.7", "[", ""])
def test_an_unknown_host_header_is_refused(client, host):
    assert refusal(client.get("/v1/models", headers={"host": host})) == (403, "unknown_host")


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_a_page_elsewhere_cannot_drive_the_service(client, headers):
    assert refusal(client.post("/v1/assess", json=ROW, headers=headers)) == (403, "foreign_origin")


def test_its_own_page_and_an_allowed_proxy_are_let_in():
    with service(allow_hosts=("Guard.example:8443",), api_key="opensesame") as client:
        client.headers["authorization"] = "Bearer opensesame"
        for headers in (
            {"origin": str(client.base_url)},
            {"host": "localhost:8000", "origin": "http://localhost:8000"},
            {"host": "[::1]:8000"},
            {"host": "guard.example"},
            {"origin": "https://guard.example:8443"},
        ):
            assert client.post("/v1/assess", json=ROW, headers=headers).is_success


def test_a_service_beyond_loopback_answers_to_its_addresses_and_not_to_any_name():
    with scripted() as assessor:
        # In process: nothing listens.
        client = TestClient(create_app(assessor, ServiceOptions(host="0.0.0.0", api_key="opensesame")))
        assert client.get("/health", headers={"host": "192.0.2.7:8000"}).is_success
        assert refusal(client.get("/health", headers={"host": "elsewhere.example"})) == (403, "unknown_host")


def test_a_body_over_one_mebibyte_is_refused_whether_or_not_it_gives_its_length(client):
    body = json.dumps(ROW).encode().ljust(MAX_BODY)
    assert client.post("/v1/assess", content=body, headers=JSON).is_success
    for over in (body + b" ", iter([body, b" "])):
        assert refusal(client.post("/v1/assess", content=over, headers=JSON)) == (413, "body_too_large")


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[" * 100_000, b'{"question": "\\ud800"}', '{"question": "é"}'.encode("latin-1")],
    ids=["empty", "unclosed", "deep", "half a character", "latin-1"],
)
def test_a_body_that_is_not_json_is_refused(client, body):
    assert refusal(client.post("/v1/assess", content=body, headers=JSON)) == (400, "invalid_json")


def test_a_file_saved_with_a_byte_order_mark_is_read(client):
    assert client.post("/v1/assess", content=json.dumps(ROW).encode("utf-8-sig"), headers=JSON).is_success


def test_other_mistakes_have_openais_shape_too(client):
    assert refusal(client.post("/v1/assess", data=ROW)) == (415, "not_json")
    assert refusal(client.post("/chat/completions", json=ROW)) == (404, "no_such_route")
    assert refusal(client.get("/v1/assess")) == (405, "no_such_route")
    assert refusal(client.get("/v1/models/other")) == (404, "model_not_found")
    assert refusal(client.get("/v1/reviews")) == (404, "no_store")


def test_a_crash_is_logged_without_its_message(caplog, monkeypatch):
    async def crash(evidence, *_):
        raise KeyError(evidence.question.text)

    assessor = scripted()
    monkeypatch.setattr(assessor, "assess_evidence", crash)
    with service(assessor) as client:
        assert refusal(client.post("/v1/assess", json=ROW)) == (500, "internal_error")
    assert "KeyError" in caplog.text
    assert PLAIN not in caplog.text


def test_without_a_store_an_assessor_with_a_cache_is_refused():
    with pytest.raises(InputError, match="cache=False"):
        create_app(scripted(cache=True))
