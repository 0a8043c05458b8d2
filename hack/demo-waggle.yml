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
