"""Which files are likely secrets: by name, by first line, or because git stores them encrypted."""

import re
from collections.abc import Iterable
from fnmatch import translate
from pathlib import Path

from branchyard.worktree.reading import git, stored_blobs

SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk"),
    *("credentials", "credentials.json", "service-account*.json", "*.tfstate", "*.tfstate.backup"),
)
SECRET_NAME = re.compile("|".join(map(translate, SECRET_NAMES)).encode(), re.IGNORECASE)
TEMPLATES = (b".example", b".sample", b".template", b".dist")
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")
# How much of a file these rules look at.
START_BYTES = 65536
# Everything that `is_secret` depends on. The stat cache is discarded when this changes.
RULES = repr((SECRET_NAMES, TEMPLATES, PRIVATE_KEY, START_BYTES)).encode()

ENCRYPTING_FILTER = re.compile(rb"crypt|sops|secret|vault|strongbox|gpg|openssl|redact|(^|\W)age($|\W)", re.IGNORECASE)
# These filters store a pointer to a large file. They do not mean that the file is secret.
POINTER_FILTERS = (b"lfs", b"annex", b"fat", b"media")
NO_FILTER = (b"unspecified", b"unset", b"set")
# What git-crypt, Ansible Vault, age, GnuPG and OpenSSL write first, and how sops writes a value.
CIPHERTEXT_STARTS = (
    *(b"\0GITCRYPT", b"$ANSIBLE_VAULT;", b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE"),
    *(b"-----BEGIN PGP MESSAGE", b"Salted__", b"U2FsdGVk"),
)
SOPS_VALUE = re.compile(rb"ENC\[AES256_GCM,data:[\w+/=]+,iv:")


def is_secret(path: bytes, start: bytes) -> bool:
    name = path.rpartition(b"/")[2]
    if SECRET_NAME.fullmatch(name) and not name.endswith(TEMPLATES) and not start.startswith(b"#!"):
        return True
    # Source code may quote the words. A bundle of certificates may hold a key further down.
    return bool(PRIVATE_KEY.search(start, 0, START_BYTES if name.endswith(b".pem") else 64))


def is_ciphertext(start: bytes) -> bool:
    return start.startswith(CIPHERTEXT_STARTS) or bool(SOPS_VALUE.search(start))


def filters_of(root: Path, paths: Iterable[bytes]) -> dict[bytes, bytes]:
    """The filter through which git stores each of `paths` that has one, apart from POINTER_FILTERS."""
    names = b"".join(path + b"\0" for path in paths)
    fields = git(root, "check-attr", "-z", "--stdin", "filter", feed=names).split(b"\0") if names else []
    named = zip(fields[::3], fields[2::3], strict=False)
    return {path: name for path, name in named if name not in NO_FILTER + POINTER_FILTERS}


def with_any_filter(root: Path) -> list[bytes]:
    """Asking for these few files is far quicker than asking about each file."""
    return git(root, "ls-files", "-z", "--", ":(exclude,attr:!filter)", GIT_LITERAL_PATHSPECS="0").split(b"\0")


def stored_encrypted(
    root: Path, blob_ids: dict[bytes, bytes], filtered: list[bytes], edited: list[bytes]
) -> set[bytes]:
    """Those of one repository's files that are readable on disk, though not in git."""
    filters = filters_of(root, filter(blob_ids.__contains__, filtered))
    encrypted = {path for path, name in filters.items() if ENCRYPTING_FILTER.search(name)}
    # For other filters, compare git's blob with the file on disk. Do the same for edited files, which may have been
    # decrypted in place.
    doubtful = [path for path in dict.fromkeys([*filters, *edited]) if path not in encrypted and path in blob_ids]
    for path, stored in zip(doubtful, stored_blobs(root, [blob_ids[path] for path in doubtful]), strict=True):
        in_git = stored.start(START_BYTES)
        if path in filters or is_ciphertext(in_git):
            on_disk = _start_on_disk(root / path.decode(errors="surrogateescape"))
            if (is_ciphertext(in_git) and not is_ciphertext(on_disk)) or (
                path in filters and _looks_encrypted(in_git, on_disk)
            ):
                encrypted.add(path)
    return encrypted


def _start_on_disk(place: Path) -> bytes:
    if not place.is_file():
        return b""
    with place.open("rb") as file:
        return file.read(START_BYTES)


def _looks_encrypted(in_git: bytes, on_disk: bytes) -> bool:
    """A filter that tidies, as for notebooks or keywords, leaves most words as they are. Encryption leaves none."""
    stored = set(re.findall(rb"\w+", in_git))
    return len(stored & set(re.findall(rb"\w+", on_disk))) * 2 < len(stored)
