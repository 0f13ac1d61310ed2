"""The review page as a browser's requests meet it."""

import re
from html import unescape

import httpx

HOSTILE = "<img src=x onerror=alert(1)>\"'><script>alert(2)</script>{{7*7}}"


def request_link(seat, origin=None, **fields):
    origin = origin or str(seat.http.base_url).rstrip("/")
    return seat.post("/v1/review-links", {"holder": "test", "origin": origin, **fields})


def link_for(seat, **fields):
    return request_link(seat, **fields).raise_for_status().json()["url"]


def text_of(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def hidden_fields(response):
    """Those of each form on a page."""
    forms = re.findall(r"<form.*?</form>", response.text, re.DOTALL)
    return [dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)) for form in forms]


class Visit:
    """A signed-in browser. Paths are relative to the session's own."""

    def __init__(self, seat, **fields):
        self.http = httpx.Client(timeout=90, verify=False)
        link = httpx.URL(link_for(seat, **fields))
        self.origin = f"http://{link.netloc.decode()}"
        self.signed_in = self.http.get(link)
        assert self.signed_in.status_code == 303, self.signed_in.text
        self.home = self.origin + re.match(r"/ui/\w+", self.signed_in.headers["location"])[0]

    def get(self, path="/", /, headers=None, **query):
        return self.http.get(self.home + path, params=query or None, headers=headers)

    def group(self, group, tail="", **query):
        return self.get(f"/groups/{group['id']}{tail}", **query)

    def act(self, group, headers=None, **form):
        headers = {"Origin": self.origin} if headers is None else headers
        return self.http.post(f"{self.home}/groups/{group['id']}", data=form, headers=headers)

    def choice(self, group, position=0):
        """What the Select button of a completed alternative would send."""
        forms = [form for form in hidden_fields(self.group(group)) if "expected_revision" in form]
        [form] = [form for form in forms if form["task_run_id"] == group["alternatives"][position]["task_run_id"]]
        return {"action": "select", **form}
