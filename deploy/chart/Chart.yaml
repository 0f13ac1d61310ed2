apiVersion: v2
name: branchyard
description: Branchyard's API and worker, against your own Postgres and Temporal.
type: application
version: 0.1.0
appVersion: 0.1.0
# Earlier kubelets do not always report a deleted Pod's end, which is how a sandbox is known to be gone.
kubeVersion: ">=1.27.0-0"
