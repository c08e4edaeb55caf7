apiVersion: 1
providers:
  - name: gafcast
    folder: gafcast
    type: file
    options:
      path: /etc/grafana/dashboards/gafcast
