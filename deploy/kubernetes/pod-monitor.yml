apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gafcast
spec:
  jobLabel: app.kubernetes.io/name # the alert rules look for job="gafcast"
  selector:
    matchLabels:
      app.kubernetes.io/name: gafcast
  podMetricsEndpoints:
    - port: http
      interval: 30s
