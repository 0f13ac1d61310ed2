import httpx

from tests.support.person import Person
from tests.support.review import hidden_fields


def test_the_page_and_the_commands_share_groups_and_leases(person):
    with httpx.Client(follow_redirects=True, timeout=90) as browser:
        home = browser.get(person.run("ui", "--print-url").stdout.strip()).raise_for_status().url
        group = person.scripts(a="echo 1", b="echo 2")
        assert group["id"] in browser.get(home).text

        page = browser.get(person.run("ui", group["id"][:8], "--print-url").stdout.strip())
        form = [form for form in hidden_fields(page) if "expected_revision" in form][1]
        browser.post(page.url, data={"action": "select", **form}, headers={"Origin": person.url}).raise_for_status()
    assert person.json("compare", group["id"])["selection"]["task_run_id"] == group["alternatives"][1]["task_run_id"]


def test_the_link_is_not_among_the_browsers_arguments(person):
    link, argument = person.run("ui", variables={"BROWSER": "echo"}).stdout.split()
    private = person.home / "review-page.html"
    assert argument == private.as_uri()
    assert (link in private.read_text(), private.stat().st_mode & 0o077) == (True, 0)
    assert "No browser was found" in person.run("ui").stderr


def test_on_a_server_the_page_shows_the_tokens_seat(stack, seat, tmp_path):
    group = seat.start()
    remote = Person(tmp_path, BRANCHYARD_URL=stack.url, BRANCHYARD_TOKEN=seat.token)
    assert group["id"] in httpx.get(remote.run("ui", "--print-url").stdout.strip(), follow_redirects=True).text
