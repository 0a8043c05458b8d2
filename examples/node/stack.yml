# An Express app that follows its request rate, and BullMQ workers that follow their queue. Waggle learns
# both from the app's reports, and needs no access to Redis. To go to zero, read the queue from Redis as
# redis-worker.yml does: a delayed job is in no report until a worker has moved it.
#
#   docker build -t node-shop examples/node    # on every node, or push it and set APP_IMAGE
#   docker stack deploy -c examples/node/stack.yml shop
version: "3.8"

services:
  web:
    image: ${APP_IMAGE:-node-shop}
    command: [node, /app/web.js]
    environment:
      JUDOSCALE_URL: "http://waggle:7071/report/{{.Task.ID}}"
    networks: [default, waggle]
    deploy:
      labels:
        - autoscale.rps.target=200 # Node takes every request at once, so it has little queue time

  worker:
    image: ${APP_IMAGE:-node-shop}
    command: [node, /app/worker.js]
    stop_grace_period: 2m # longer than the longest job: Swarm picks the task that goes
    deploy:
      labels:
        - autoscale.queue.from=web
        - autoscale.queue.names=mail
        - autoscale.queue.target=10

  redis:
    image: redis:7-alpine

networks:
  waggle:
    external: true
