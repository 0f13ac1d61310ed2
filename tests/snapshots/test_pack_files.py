"""The packs and indexes that the cache writes itself are the ones that git would write."""

import subprocess
import tempfile
import zlib
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from branchyard.runner.git.objects import blob_hash
from branchyard.store.checkouts.pack_files import PackWriter, ids_in

contents = st.sets(st.builds(bytes.__mul__, st.binary(max_size=40), st.integers(0, 3000)), max_size=8)


def object_id(content):
    digest = blob_hash(len(content))
    digest.update(content)
    return digest.digest()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(contents, st.integers(1, 300), st.integers(1, 50))
def test_git_makes_the_same_index_of_each_pack(contents, pack_bytes, chunk_bytes):
    with tempfile.TemporaryDirectory() as folder:
        writer = PackWriter(folder, pack_bytes)
        for content in sorted(contents):
            stream = zlib.compress(content)
            for position, at in enumerate(range(0, len(stream), chunk_bytes)):
                writer.add([(object_id(content), len(content), position, stream[at : at + chunk_bytes])])
        writer.end_pack()
        found = []
        for pack in Path(folder).glob("*.pack"):
            subprocess.run(["git", "index-pack", "-o", "by-git.idx", pack], cwd=folder, check=True)
            assert pack.with_suffix(".idx").read_bytes() == Path(folder, "by-git.idx").read_bytes()
            Path(folder, "by-git.idx").unlink()
            found += ids_in(str(pack.with_suffix("")))
        assert sorted(found) == sorted(object_id(content).hex() for content in contents)
