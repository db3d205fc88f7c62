# deploy/make-credentials && docker compose -f deploy/compose.yaml up --build
#
# Workers on this host then use SOTD_ADDRESS=localhost:7683,localhost:7684.
name: sotd

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon: &daemon
  <<: *confined
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SOTD_REMOTE_CACHE: redis://valkey:6379
  read_only: true
  tmpfs: [/tmp]
  mem_limit: 4g
  stop_grace_period: 30s
  depends_on: [valkey]
  networks:
    default:
      aliases: [sotd]
    cache:

services:
  sotd-a:
    <<: *daemon
    ports: ["127.0.0.1:7683:7683"]
    volumes: ["store-a:/var/lib/sotd", "./credentials/daemon:/etc/sotd/credentials:ro"]

  sotd-b:
    <<: *daemon
    ports: ["127.0.0.1:7684:7683"]
    volumes: ["store-b:/var/lib/sotd", "./credentials/daemon:/etc/sotd/credentials:ro"]

  valkey:
    <<: *confined
    image: valkey/valkey:8.1.3
    user: valkey
    command: [valkey-server, /etc/valkey/valkey.conf]
    read_only: true
    mem_limit: 3g
    volumes: ["./credentials/valkey:/etc/valkey:ro"]
    networks: [cache]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - ./credentials/prometheus:/etc/credentials/prometheus:ro
      - metrics:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /etc/credentials/password
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/sotd.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/sotd.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/sotd.json:ro
      - ./credentials/grafana:/etc/credentials:ro
    depends_on: [prometheus]

networks:
  cache:
    internal: true

volumes:
  store-a:
  store-b:
  metrics:
