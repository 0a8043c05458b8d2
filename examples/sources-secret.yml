# Laid over waggle.yml, this takes the sources from a Swarm secret, so that no password is in the
# service's spec and no deploy from another shell can blank them. The file has one NAME=URL to a line.
#
#   docker secret create waggle_sources sources.txt
#   docker stack deploy -c examples/waggle.yml -c examples/sources-secret.yml waggle
#
# Leave WAGGLE_SOURCES unset: the controller refuses to start with both. A secret cannot be edited, so
# to change the sources make another one and name it in WAGGLE_SOURCES_SECRET.
version: "3.8"

services:
  waggle:
    environment:
      WAGGLE_SOURCES_FILE: /run/secrets/sources
    secrets: [sources]

secrets:
  sources:
    external: true
    name: ${WAGGLE_SOURCES_SECRET:-waggle_sources}
