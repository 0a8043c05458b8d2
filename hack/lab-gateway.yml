# Laid over examples/gateway.yml on the throwaway Swarm, whose kernel may have no virtual IPs.
version: "3.8"

services:
  http-gateway:
    deploy:
      endpoint_mode: dnsrr
