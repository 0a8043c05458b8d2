# Laid over examples/app.yml by hack/demo: a server that needs no registry, and shorter waits.
version: "3.8"

services:
  web:
    image: workload:latest
    command: [web]
    deploy:
      endpoint_mode: dnsrr
      labels:
        - autoscale.warmup=5s
        - autoscale.in.streak=10s
        - autoscale.in.cooldown=5s
      resources:
        limits:
          cpus: "0.1"

networks:
  default:
    attachable: true
