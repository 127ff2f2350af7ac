global:
  scrape_interval: 15s
  # Longer than a collector waits for Redis, so that it can say when Redis hangs.
  scrape_timeout: 14s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: runyard
    # One target for each collector container.
    dns_sd_configs:
      - {names: [collector], type: A, port: 9700, refresh_interval: 10s}
