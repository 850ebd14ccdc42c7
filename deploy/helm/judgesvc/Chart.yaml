apiVersion: v2
name: judgesvc
description: An LLM judge as a gRPC service that says how well it agrees with people
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecar containers are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
