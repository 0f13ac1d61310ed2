"""The sandboxes' NetworkPolicy, for an API outside the cluster. The chart brings its own."""

from ipaddress import ip_network
from urllib.parse import urlsplit
from uuid import UUID

from activities.kubernetes.objects import Manifest, labels

DNS = {
    "to": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}}],
    "ports": [{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 53}],
}


def network_policy(installation_id: UUID, sandbox_url: str) -> Manifest:
    url = urlsplit(sandbox_url)
    api: Manifest = {"ports": [{"protocol": "TCP", "port": url.port}]}
    try:
        api["to"] = [{"ipBlock": {"cidr": str(ip_network(url.hostname or ""))}}]
    except ValueError:
        # A policy cannot name a host, so for a name such as host.docker.internal only the port is fixed.
        api["to"] = [{"ipBlock": {"cidr": everywhere}} for everywhere in ("0.0.0.0/0", "::/0")]
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": f"sandboxes-{installation_id}", "labels": labels(installation_id)},
        "spec": {
            "podSelector": {"matchLabels": labels(installation_id)},
            "policyTypes": ["Ingress", "Egress"],
            "egress": [DNS, api],
        },
    }
