apiVersion: 1
providers:
  - {name: judgesvc, type: file, options: {path: /etc/grafana/dashboards}}
