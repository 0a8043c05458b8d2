# A worker that follows two Sidekiq queues: one replica for every 10 jobs, and none while they are idle.
# Tell Waggle of Redis, then deploy your worker:
#
#   export WAGGLE_SOURCES='cache=redis://:PASSWORD@redis:6379/0'
#   docker stack deploy -c examples/waggle.yml waggle
#   WORKER_IMAGE=shop/worker docker stack deploy -c examples/redis-worker.yml jobs
version: "3.8"

services:
  worker:
    image: ${WORKER_IMAGE:?name the image of your worker}
    networks: [waggle] # or any other on which it reaches Redis
    stop_grace_period: 2m # longer than the longest job: Swarm picks the task that goes
    deploy:
      labels:
        - autoscale.queue.system=sidekiq # or bullmq, celery, rq, list
        - autoscale.queue.names=default,mailers
        - autoscale.queue.target=10
        - autoscale.min=0
        - autoscale.max=20
        - autoscale.fallback=1 # while Redis cannot be read

networks:
  waggle:
    external: true
