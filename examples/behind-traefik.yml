# Has your Traefik (version 3, with its Swarm provider) serve the page and the API over TLS.
# Traefik must join the "waggle" network.
#
#   export WAGGLE_DOMAIN=waggle.example.com
#   docker stack deploy -c examples/waggle.yml -c examples/behind-traefik.yml waggle
#
# Also taken from the deploying shell:
#
#   TRAEFIK_ENTRYPOINT   Traefik's entry point for HTTPS
#   TRAEFIK_RESOLVER     its certificate resolver; without one, Traefik uses the certificates that it has
version: "3.8"

services:
  waggle:
    deploy:
      labels:
        - traefik.enable=true
        - traefik.swarm.network=waggle
        - traefik.http.routers.waggle.rule=Host(`${WAGGLE_DOMAIN:-waggle.localhost}`)
        - traefik.http.routers.waggle.entrypoints=${TRAEFIK_ENTRYPOINT:-websecure}
        - traefik.http.routers.waggle.tls=true
        - traefik.http.routers.waggle.tls.certresolver=${TRAEFIK_RESOLVER:-}
        - traefik.http.services.waggle.loadbalancer.server.port=7070
