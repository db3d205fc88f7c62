# deploy/make-credentials && kubectl apply -k deploy
#
# Workers then use SOTD_ADDRESS=sotd.sotd.svc:7683, from a namespace labelled sotd-client=true.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sotd

resources:
  - kubernetes/namespace.yaml
  - kubernetes/daemons.yaml
  - kubernetes/valkey.yaml
  - kubernetes/network.yaml

images:
  - name: sotd
    newName: sotd # Where you have pushed the image.
    newTag: 0.1.0

configMapGenerator:
  - name: sotd
    files: [sotd.conf]

secretGenerator:
  - name: sotd-credentials
    options:
      disableNameSuffixHash: true # Tokens and certificates reload without a rollout.
    files:
      - credentials/daemon/access
      - credentials/daemon/remote.key
      - credentials/daemon/remote.password
      - credentials/daemon/tls.crt
      - credentials/daemon/tls.key
  - name: valkey
    files: [credentials/valkey/valkey.conf]
