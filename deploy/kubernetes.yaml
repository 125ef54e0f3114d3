# Duebell on Kubernetes. Set the image and the settings, and create the secret
# first. See docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: duebell
data:
  duebell.yaml: |
    kafka:
      brokers: ["kafka:9092"]
    topic: reminders
    success_topic: true
    state_dir: /var/lib/duebell/state
    listen: 0.0.0.0:8080
    advertise: "${POD_IP}:8080" # with IPv6, put the variable in brackets
    router_listen: 0.0.0.0:8081
    tokens:
      read: ${file:/etc/duebell-secrets/read-token}
      operate: ${file:/etc/duebell-secrets/operate-token}
    destinations:
      sms:
        url: https://sms.example.com/v1/messages
        headers: {Authorization: "Bearer ${file:/etc/duebell-secrets/sms-token}"}
        rate: 100/s
---
apiVersion: v1
kind: Service
metadata:
  name: duebell
spec:
  selector: {app.kubernetes.io/name: duebell, app.kubernetes.io/component: processor}
  # A processor that is restoring still answers for the fleet, and says what is missing.
  publishNotReadyAddresses: true
  clusterIP: None
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: duebell
spec:
  serviceName: duebell
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: duebell, app.kubernetes.io/component: processor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: duebell, app.kubernetes.io/component: processor}
    spec:
      # A stop waits for calls under way: the longest timeout, 2 s and the session
      # timeout. A kill before that turns them into unknown outcomes.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        # Otherwise each new pod touches every file, and the call journal then looks like a copy.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: processor
          image: duebell:latest
          imagePullPolicy: IfNotPresent
          command: [processor, --config, /etc/duebell/duebell.yaml]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: http, containerPort: 8080}
          # It listens once it has opened its disk and found its topics.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
            timeoutSeconds: 5
          # It is ready once it has its shards and standbys, so that a rollout may go on.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 6
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/duebell}
            - {name: config, mountPath: /etc/duebell, readOnly: true}
            - {name: secrets, mountPath: /etc/duebell-secrets, readOnly: true}
      volumes:
        - {name: config, configMap: {name: duebell}}
        - {name: secrets, secret: {secretName: duebell}}
  # Keeping the disk makes a restart a catch-up instead of a restore, and lets the call
  # journal settle a crash. It holds this processor's shards and its standbys.
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: duebell
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: duebell, app.kubernetes.io/component: processor}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: duebell-router
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: duebell, app.kubernetes.io/component: router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: duebell, app.kubernetes.io/component: router}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: duebell:latest
          imagePullPolicy: IfNotPresent
          command: [retry-router, --config, /etc/duebell/duebell.yaml]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: http, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 6
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The router needs no token and no receiver's secret. If the settings under
          # kafka name a file, mount that here too.
          volumeMounts:
            - {name: config, mountPath: /etc/duebell, readOnly: true}
      volumes:
        - {name: config, configMap: {name: duebell}}
