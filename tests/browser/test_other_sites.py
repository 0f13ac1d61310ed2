"""Another user's server on another port of the same host, played by one that the test starts."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.review import link_for
from tests.support.seat import FOREVER, states


class Neighbour(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.cookies.append(self.headers.get("Cookie"))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(self.server.html.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def neighbour():
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        server.cookies, server.html, server.url = [], "", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_another_port_gets_no_cookie(seat, page, neighbour):
    page.goto(link_for(seat))
    for path in ("/", "/ui", "/ui/", "/ui/sign-in"):
        page.goto(neighbour.url + path)
    assert set(neighbour.cookies) == {None}


def test_another_port_cannot_act_even_if_it_knows_the_address(seat, page, neighbour):
    group = seat.start(FOREVER, FOREVER)
    page.goto(link_for(seat, group=group["id"]))
    neighbour.html = f'<form method="post" action="{page.url}"><button name="action" value="cancel">Go</button></form>'
    page.goto(neighbour.url)
    page.get_by_role("button").click()
    expect(page.get_by_role("heading")).to_have_text("Not allowed")
    assert "cancelled" not in states(seat.compare(group))


def test_two_sessions_share_a_browser_until_one_is_revoked(stack, seat, page):
    page.goto(link_for(seat))
    first = page.url
    page.goto(link_for(stack.new_seat()))
    second = page.url
    page.goto(first)
    expect(page.get_by_text("No groups yet")).to_be_visible()

    [token] = stack.admin("GET", f"{seat.admin_path}/tokens").json()["tokens"]
    stack.admin("DELETE", f"{seat.admin_path}/tokens/{token['id']}").raise_for_status()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    page.goto(second)
    expect(page.get_by_text("No groups yet")).to_be_visible()
