"""Snapshots as any HTTP caller can make and read them."""

import io
import tarfile
from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    target: str


class Executable(bytes):
    pass


def archive(files, mode="w:gz"):
    """`files` maps paths to bytes, an Executable or a Link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Link):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
                tar.addfile(member)
            else:
                member.size, member.mode = len(content), 0o755 if isinstance(content, Executable) else 0o644
                tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def upload(seat, files, mode="w:gz"):
    response = seat.post("/v1/snapshots", content=archive(files, mode))
    assert response.status_code == 200, response.text
    return response.json()["snapshot"]


def changed(seat, task_id, **query):
    """Each changed file, by path."""
    response = seat.get(f"/v1/task-runs/{task_id}/changes", **query)
    assert response.status_code == 200, response.text
    return {file["path"]: file for file in response.json()["files"]}


def statuses(seat, task_id, **query):
    return {path: file["status"] for path, file in changed(seat, task_id, **query).items()}
