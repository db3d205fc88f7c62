apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sotd
spec:
  podSelector:
    matchLabels: {app: sotd}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sotd-client: "true"}
      ports: [{port: 7683}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9683}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: valkey
spec:
  podSelector:
    matchLabels: {app: valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: sotd}
      ports: [{port: 6379}]
