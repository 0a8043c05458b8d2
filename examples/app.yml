# One label is enough: this service runs 1 to 10 replicas, and grows when its tasks use over 70% of
# their CPU limit.
#
#   docker stack deploy -c examples/app.yml app
version: "3.8"

services:
  web:
    image: nginx:alpine
    deploy:
      labels: # under deploy, not beside image
        - autoscale.cpu.out=70
      resources:
        limits:
          cpus: "0.5"
