scrape_configs:
  - job_name: traefik
    scrape_interval: 5s
    dns_sd_configs:
      - {names: [tasks.traefik], type: A, port: 8080, refresh_interval: 5s}
