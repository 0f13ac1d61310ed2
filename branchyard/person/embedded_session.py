"""A person's seats on the embedded services, where the person is the admin too."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from branchyard.client.admin import Admin
from branchyard.client.seat import Client
from branchyard.contract.office.housekeeping import Freed
from branchyard.contract.office.seats import SandboxSettings, SeatSettings, SeatView
from branchyard.contract.values.fields import parse
from branchyard.disks import require_room, warn_when_full
from branchyard.embedded.files import locked, private_folder, write_private
from branchyard.embedded.home import Home
from branchyard.errors import Invalid, NotFound, Unauthenticated
from branchyard.harnesses.presets import harness_for
from branchyard.person import made_seats
from branchyard.person.agent_choice import HARNESSES, spec_of
from branchyard.person.model_choice import NO_MODEL, ModelChoice, choose_model, restore_key
from branchyard.person.network import own_network
from branchyard.person.session import (
    PATIENCE_SECONDS,
    PersonSession,
    SeatChoice,
    ServerSession,
    merged_settings,
    server_url,
)

ORGANIZATION = "local"
USUAL_SEATS = ("agent", "shell")
LONGEST_DEADLINE_SECONDS = 4 * 3600
# A usual run takes 14: four for the workers, and two checks for each result and for the baseline.
SPARES_FOR_A_RUN = 16


def open_session() -> PersonSession:
    return ServerSession() if server_url() else EmbeddedSession(Home())


def _version_of(settings: SeatSettings) -> str | None:
    """Changes when one of the folders is replaced. A spare that was made before that would still see the old one."""
    found = [os.stat(folder.path) for folder in settings.folders if os.path.exists(folder.path)]
    identities = [(each.st_dev, each.st_ino, each.st_ctime_ns) for each in found]
    return hashlib.sha256(repr(identities).encode()).hexdigest()[:16] if found else None


class EmbeddedSession(PersonSession):
    """Changing a seat's sandbox settings would cancel its work, so other settings get a seat of their own."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._compared = self._outdated = False
        warn_when_full(home.services)

    def client_for(self, choice: SeatChoice) -> Client:
        name = choice.name or ("shell" if choice.harness == "shell" else "agent")
        # Choose the model before starting the services, so that a missing one is reported at once.
        own_choice = replace(choice, base_url=None) if choice.agents and choice.harness == "shell" else choice
        model = self._model(own_choice, choice.harness or name) if name in USUAL_SEATS else None
        self._connect(to_start_work=True)
        require_room(self.home.services)
        seats = self._seats()
        if name not in seats:
            raise NotFound(f"there is no seat {name!r}; there are {', '.join(seats)}")
        seat = seats[name]
        if name not in USUAL_SEATS and (choice.model or choice.base_url or not seat.model):
            model = self._model(choice, choice.harness or seat.harness)
        own = seat.model_dump(include=set(SeatSettings.model_fields))
        changes = merged_settings(own, choice.settings)
        if choice.harness and choice.harness != seat.harness:
            changes |= {"harness": choice.harness, "command": None}
            if name in USUAL_SEATS and seat.spares:
                changes["spares"] = SPARES_FOR_A_RUN
        if model:
            changes["model"] = model.for_seat(self.home).model_dump()
        if added := {given: self._agent(given, choice, seat) for given in choice.agents if given not in seat.agents}:
            changes["agents"] = changes.get("agents", {}) | added
        settings = parse(SeatSettings, changes)
        if settings.model and not model and choice.needs_model:
            restore_key(self.home, settings.model)
        for agent in settings.agents.values():
            # The work may not use this agent. If it does, the server says that the key is missing.
            with suppress(Invalid):
                if agent.model:
                    restore_key(self.home, agent.model)
        if choice.needs_network:
            settings.network = own_network(self.home, settings.network)
        if settings.model_dump() != own:
            marked = json.dumps(settings.model_dump(exclude={"folders_version"}), sort_keys=True)
            name = f"{settings.harness}-{hashlib.sha256(marked.encode()).hexdigest()[:10]}"
        if made_seats.mark_in_use(self.home, name) and name in seats:
            # It may have been dropped since it was listed.
            seats = self._seats()
        settings.folders_version = _version_of(settings)
        if name not in seats or seats[name].folders_version != settings.folders_version:
            seats[name] = self.admin().put_seat(ORGANIZATION, name, settings)
        seat = seats[name]
        return self._client(seat, self.admin())

    def clients(self) -> list[Client]:
        admin = self.admin()
        return [self._client(seat, admin) for seat in self._seats().values()]

    def admin(self) -> Admin:
        url = self._connect(to_start_work=False)
        return Admin(url, self.home.admin_token(), patience=PATIENCE_SECONDS, socket=self._socket)

    def prune(self, older_than_seconds: int) -> Freed:
        self._seats()  # A new home has no organisation yet.
        return self.admin().prune(ORGANIZATION, older_than_seconds)

    def drop_unneeded_seats(self) -> list[str]:
        return made_seats.drop_unneeded_seats(self.home, self.admin(), list(self._seats().values()))

    def _connect(self, *, to_start_work: bool) -> str:
        """The API's URL, once the services run. The imports are here because most commands need neither."""
        # Compare releases only until they match. Otherwise an MCP server that outlives an upgrade would undo it.
        if not self._compared or (self._outdated and to_start_work):
            self._compared = True
            self._outdated = bool(self.home.url()) and self.home.is_outdated()
            if self._outdated:
                from branchyard.embedded.upgrades import replace_outdated

                self._outdated = not replace_outdated(self.home, to_start_work=to_start_work)
        if url := self.home.url():
            return url
        from branchyard.embedded.control import ensure_running

        return ensure_running(self.home)

    @property
    def _socket(self) -> str | None:
        """None while the services of 0.1.0 still run, since those listen only on a TCP port."""
        return None if self._outdated and not self.home.api_socket.exists() else str(self.home.api_socket)

    def _model(self, choice: SeatChoice, harness: str) -> ModelChoice | None:
        apis = harness_for(parse(SandboxSettings, {"harness": harness})).apis if harness != "command" else ()
        if not (apis or choice.model or choice.base_url):
            return None
        model = choose_model(self.home, choice.model, choice.base_url, apis or ("anthropic", "openai"))
        if model is None and len(apis) == 1 and choice.needs_model:
            how = f"--agent {harness}:{apis[0]}:NAME" if choice.agents else f"--model {apis[0]}:NAME"
            raise Invalid(f"{harness} needs a model; export {apis[0].upper()}_API_KEY, or add {how}")
        if model is None and choice.needs_model:
            raise Invalid(NO_MODEL)
        return model

    def _agent(self, given: str, choice: SeatChoice, seat: SeatView) -> dict[str, Any]:
        if (spec := spec_of(given)) is None:
            known = ", ".join([*seat.agents, *HARNESSES])
            raise Invalid(f"there is no agent {given[:60]!r}; use one of {known}, with :API:MODEL for another model")
        base_url = choice.base_url if spec.model or spec.harness != "shell" else None
        model = self._model(replace(choice, model=spec.model, base_url=base_url), spec.harness)
        return {"harness": spec.harness, "model": model.for_seat(self.home).model_dump() if model else None}

    def _seats(self) -> dict[str, SeatView]:
        admin = self.admin()
        with suppress(NotFound):
            seats = {seat.name: seat for seat in admin.seats(ORGANIZATION)}
            if seats.keys() >= set(USUAL_SEATS):
                return seats
        with locked(self.home.services / "seats.lock"):
            if ORGANIZATION not in (organization["name"] for organization in admin.organizations()):
                admin.put_organization(ORGANIZATION)
            seats = {seat.name: seat for seat in admin.seats(ORGANIZATION)}
            for name in USUAL_SEATS:
                usual = {"harness": name, "max_timeout_seconds": LONGEST_DEADLINE_SECONDS, "spares": SPARES_FOR_A_RUN}
                settings = parse(SeatSettings, usual)
                seats[name] = seats.get(name) or admin.put_seat(ORGANIZATION, name, settings)
        return seats

    def _client(self, seat: SeatView, admin: Admin) -> Client:
        """It makes no call while the seat has a saved token, since most commands want a client for every seat."""
        path = self.home.path / "tokens" / str(seat.id)

        def new_token() -> str:
            token = admin.create_token(ORGANIZATION, seat.name).token
            private_folder(path.parent)
            write_private(path, token)
            return token

        def client_with(token: str) -> Client:
            url, socket = admin.transport.url, admin.transport.socket
            return Client(url, token, holder=self.home.holder(), patience=PATIENCE_SECONDS, socket=socket)

        try:
            client = client_with(path.read_text(errors="replace"))
        except (FileNotFoundError, Unauthenticated):
            return client_with(new_token())
        client.transport.replace_token = new_token
        return client
