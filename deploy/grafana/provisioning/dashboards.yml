apiVersion: 1
providers:
  - name: sleepward
    folder: Sleepward
    type: file
    options:
      path: /etc/grafana/dashboards
