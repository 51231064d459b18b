"""The real web server on a free port, in a thread, and an HTTP client that has its token."""

import socket
import threading
from contextlib import contextmanager
from html.parser import HTMLParser

import httpx

from support.services import HOST
from swale.web.hosting import Host

TOKEN = "a-token-for-tests"


class Site(httpx.Client):
    def api(self, path, status=200, **query):
        """What a call answers, which must be with that status."""
        return _checked(self.get(f"/api/v1{path}", params=query), status).json()

    def act(self, path, body=None, status=202):
        return _checked(self.post(f"/api/v1{path}", json=body), status).json()

    def page(self, url, status=200):
        return Page(_checked(self.get(url), status).text)

    def stranger(self):
        """A client without the token."""
        return httpx.Client(base_url=self.base_url, trust_env=False)


def _checked(response, status):
    assert response.status_code == status, f"{response.url}: {response.status_code} {response.text[-2000:]}"
    return response


class Page(HTMLParser):
    """A page's `text` as a reader sees it, and its `elements` as pairs of a tag and its attributes."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._words = html, [], []
        self.feed(html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._words.append(data)

    def values(self, attribute):
        return [found[attribute] for _, found in self.elements if attribute in found]


@contextmanager
def site_of(client, daemon=None):
    host = Host(client, TOKEN, daemon)
    with socket.create_server((HOST, 0)) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=host.run, args=(listener, lambda: None))
        thread.start()
        try:
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with Site(base_url=url, headers=headers, trust_env=False, timeout=60) as site:
                yield site
        finally:
            host.stop()
            thread.join()
