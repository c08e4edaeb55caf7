apiVersion: v1
kind: Service
metadata:
  name: gafcast
spec:
  # The page and the metrics are wanted most when the daemon has lost its broker and is not ready.
  publishNotReadyAddresses: true
  ports:
    - name: http
      port: 9480
      targetPort: http
