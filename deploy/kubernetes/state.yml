apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gafcast-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
