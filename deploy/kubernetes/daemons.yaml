apiVersion: apps/v1
kind: Deployment
metadata:
  name: sotd
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: sotd}
  template:
    metadata:
      labels: {app: sotd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # Above drain_limit.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: sotd}
      containers:
        - name: sotd
          image: sotd
          env:
            - {name: SOTD_CONFIG, value: /etc/sotd/config/sotd.conf}
            - {name: SOTD_REMOTE_CACHE, value: "redis://valkey:6379"}
          ports:
            - {name: grpc, containerPort: 7683}
            - {name: metrics, containerPort: 9683}
          # The kubelet's own gRPC probe cannot speak TLS. This asks through the Unix socket, which
          # goes at the start of a drain.
          readinessProbe:
            exec: {command: [sotd, status]}
            periodSeconds: 5
            timeoutSeconds: 6
          livenessProbe:
            exec: {command: [sotd, status]}
            periodSeconds: 20
            timeoutSeconds: 6
            failureThreshold: 6
          resources:
            requests: {cpu: "2", memory: 3Gi, ephemeral-storage: 10Gi}
            limits: {cpu: "4", memory: 4Gi, ephemeral-storage: 12Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sotd/config, readOnly: true}
            - {name: credentials, mountPath: /etc/sotd/credentials, readOnly: true}
            - {name: store, mountPath: /var/lib/sotd}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: sotd}}
        - {name: credentials, secret: {secretName: sotd-credentials}}
        - {name: store, emptyDir: {sizeLimit: 10Gi}}
        - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
---
# Headless, so that workers see every replica, spread over them and fail over by themselves.
apiVersion: v1
kind: Service
metadata:
  name: sotd
  labels: {app: sotd}
spec:
  clusterIP: None
  selector: {app: sotd}
  ports:
    - {name: grpc, port: 7683}
    - {name: metrics, port: 9683}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sotd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: sotd}
