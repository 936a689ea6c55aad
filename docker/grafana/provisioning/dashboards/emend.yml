apiVersion: 1
providers:
  - name: emend
    type: file
    options: { path: /etc/grafana/dashboards }
