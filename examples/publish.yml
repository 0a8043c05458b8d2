# Publishes the page and the API on port 7070 of every manager, in plain HTTP:
#
#   docker stack deploy -c examples/waggle.yml -c examples/publish.yml waggle
#
# Swarm opens the port on all of a manager's addresses. Use this on a network that you trust, and
# behind-traefik.yml on any other. WAGGLE_PUBLISHED_PORT, in the deploying shell, picks another port.
version: "3.8"

services:
  waggle:
    ports:
      # A dnsrr service can publish in host mode only. Any controller answers for the leader.
      - target: 7070
        published: ${WAGGLE_PUBLISHED_PORT:-7070}
        mode: host
