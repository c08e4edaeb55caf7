apiVersion: apps/v1
kind: Deployment
metadata:
  name: gafcast
spec:
  # For more, make the claim in state.yml ReadWriteMany, and the strategy RollingUpdate.
  replicas: 1
  strategy:
    type: Recreate
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be GAFCAST_* variables, which are gafcast's options
      terminationGracePeriodSeconds: 120 # for the last snapshots
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gafcast
          image: gafcast
          args: [run, --config, /etc/gafcast/gafcast.toml]
          envFrom:
            - secretRef: # such as GAFCAST_SASL_PASSWORD
                name: gafcast
                optional: true
          ports:
            - name: http
              containerPort: 9480
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          # /healthz does not depend on the broker, so an outage of Kafka restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          resources: # for 100,000 series
            requests: { cpu: 500m, memory: 3Gi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: state, mountPath: /var/lib/gafcast }
            - { name: config, mountPath: /etc/gafcast, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: state
          persistentVolumeClaim:
            claimName: gafcast-state
        - name: config
          configMap:
            name: gafcast
        - name: tmp
          emptyDir: {}
