apiVersion: v1
kind: Namespace
metadata:
  name: sotd
  labels:
    pod-security.kubernetes.io/enforce: restricted
