apiVersion: 1
providers:
  - name: runyard
    folder: Runyard
    type: file
    options: {path: /etc/grafana/dashboards}
