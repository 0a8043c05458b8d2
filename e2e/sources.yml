# The sources of the shared lab. The tests that need one start it on the hub.
version: "3.8"

services:
  waggle:
    environment:
      WAGGLE_SOURCES: |
        rabbit=amqp://waggle:secret@198.18.0.1:5672/?management=http://198.18.0.1:15672
        frail=amqp://waggle:secret@198.18.0.1:5673/?management=http://198.18.0.1:15673
        cache=redis://198.18.0.1:6379
        prom=prometheus+http://edge_prometheus:9090
