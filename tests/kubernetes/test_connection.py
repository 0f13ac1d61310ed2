"""The connection from inside a cluster, against a stand-in for the API server."""

import asyncio
import ssl
import subprocess

import pytest
from aiohttp import ClientConnectorCertificateError, web
from kubernetes.aio.client import CoreV1Api
from kubernetes.aio.config import incluster_config

from activities.kubernetes.objects import answer
from branchyard.cluster import open_cluster


@pytest.fixture
def list_pods(tmp_path, monkeypatch):
    """The stand-in's certificates have no key identifiers, like those of older clusters."""

    def certify(name, *options):
        command = ["openssl", "req", "-x509", "-config", "/dev/null", "-newkey", "ed25519", "-noenc"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
        command += ["-addext", "subjectKeyIdentifier=none", "-addext", "authorityKeyIdentifier=none"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    for authority in ("ours", "another"):
        certify(authority, "-addext", "basicConstraints=critical,CA:TRUE")
    certify("server", "-CA", "ours.crt", "-CAkey", "ours.key", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    (tmp_path / "token").write_text("token")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")

    async def no_pods(_):
        return web.json_response({"items": []})

    async def ask(trusted):
        monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / f"{trusted}.crt"))
        runner = web.ServerRunner(web.Server(no_pods))
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
            port = runner.addresses[0][1]
            # A proxy that can only fail, since this port speaks TLS.
            with monkeypatch.context() as patch:
                patch.setenv("KUBERNETES_SERVICE_PORT", str(port))
                patch.setenv("https_proxy", f"http://127.0.0.1:{port}")
                patch.setenv("no_proxy", "127.0.0.0/8")
                async with open_cluster() as cluster:
                    return await answer(CoreV1Api(cluster).list_namespaced_pod_without_preload_content("sandboxes"))
        finally:
            await runner.cleanup()

    return lambda trusted="ours": asyncio.run(ask(trusted))


def test_the_proxy_for_providers_is_not_used(list_pods):
    assert list_pods() == {"items": []}


def test_an_older_authority_is_accepted_under_the_defaults_of_newer_pythons(list_pods, monkeypatch):
    create = ssl.create_default_context

    def strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    assert list_pods() == {"items": []}


def test_another_authority_is_refused(list_pods):
    with pytest.raises(ClientConnectorCertificateError):
        list_pods("another")
