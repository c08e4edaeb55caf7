apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gafcast
  labels:
    release: kube-prometheus-stack # its Helm release's name: it ignores monitors with another
spec:
  jobLabel: app.kubernetes.io/name # the alert rules look for job="gafcast"
  selector:
    matchLabels:
      app.kubernetes.io/name: gafcast
  podMetricsEndpoints:
    - port: http
      interval: 30s
      honorLabels: true # or a pod's own `region` would replace the inventory's
