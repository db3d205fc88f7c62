apiVersion: 1
providers:
  - name: sotd
    type: file
    options:
      path: /etc/grafana/dashboards
