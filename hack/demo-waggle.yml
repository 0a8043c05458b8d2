# Laid over examples/waggle.yml by hack/demo.
version: "3.8"

services:
  waggle:
    image: waggle:latest
    environment:
      WAGGLE_LOG_FORMAT: console
      WAGGLE_SOURCES: ""
  agent:
    image: waggle:latest
  # The throwaway Swarm may have no routing mesh, so one replica publishes on the manager itself.
  http-gateway:
    image: waggle:latest
    ports:
      - {target: 7080, published: 7080, mode: host}
    deploy:
      replicas: 1
      placement:
        constraints: [node.role == manager]
