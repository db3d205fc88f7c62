global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: sotd
    basic_auth:
      username: prometheus
      password_file: ../credentials/prometheus/token
    static_configs:
      - targets: ["sotd-a:9683", "sotd-b:9683"]
