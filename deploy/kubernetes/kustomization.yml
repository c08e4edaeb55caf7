# Edit gafcast.toml and the image, then: kubectl apply --server-side -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yml
  - service.yml
  - state.yml
  # - pod-monitor.yml # with the Prometheus Operator
labels:
  - pairs:
      app.kubernetes.io/name: gafcast
    includeSelectors: true
images:
  - name: gafcast
    newName: registry.example.net/gafcast
    newTag: 0.1.0
configMapGenerator:
  - name: gafcast
    files: [gafcast.toml]
