apiVersion: v2
name: lahar
description: A batch scheduler and job operator for Kubernetes that serves Volcano's API
type: application
version: 0.2.0
appVersion: 0.2.0
# For field selectors on custom resources.
kubeVersion: ">=1.31.0-0"
