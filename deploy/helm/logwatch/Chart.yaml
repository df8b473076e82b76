apiVersion: v2
name: logwatch
description: Keeps a Job's pods off a broken node, and stops retrying a Job that cannot succeed
type: application
version: 0.1.0
appVersion: "0.1.0"
# Native sidecars are on by default from here.
kubeVersion: ">=1.29.0-0"
