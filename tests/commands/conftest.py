import pytest

from tests.support.person import Person, new_person


@pytest.fixture(scope="package")
def person():
    """On embedded services that these tests share."""
    with new_person() as person:
        person.run("list")
        yield person


@pytest.fixture
def newcomer(tmp_path):
    """For commands that must not start any service."""
    newcomer = Person(tmp_path)
    yield newcomer
    if newcomer.pid_of("supervisor"):
        newcomer.run("stop")
        pytest.fail("the services were started")


@pytest.fixture
def agent(seat, tmp_path):
    """Inside a turn, with the settings that a runner gives."""
    for name, value in {"token": seat.token, "generation": seat.generation, "execution": seat.execution}.items():
        (tmp_path / name).write_text(f"{value}\n")
    files = {f"STEADMESH_{name.upper()}_FILE": str(tmp_path / name) for name in ("token", "generation", "execution")}
    return Person(tmp_path, STEADMESH_PLATFORM_URL=str(seat.http.base_url), **files)
