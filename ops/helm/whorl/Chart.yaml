apiVersion: v2
name: whorl
description: A 1:N fingerprint identification cluster. It needs an etcd; see docs/deployment.md.
type: application
version: 0.1.0
appVersion: 0.1.0-dev
kubeVersion: ">=1.27.0-0" # For gRPC probes.
