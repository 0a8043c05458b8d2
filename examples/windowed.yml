# A windowed queue average. The queue is read every 2 s, and every 30 s the service is sized for the
# average, at 10 messages to a replica. After a change it waits 3 minutes to grow, and 5 to shrink.
# It needs a source, as rabbitmq-worker.yml does.
#
#   WORKER_IMAGE=shop/worker docker stack deploy -c examples/windowed.yml windowed
version: "3.8"

services:
  worker:
    image: ${WORKER_IMAGE:?name the image of your worker}
    stop_grace_period: 2m
    deploy:
      labels:
        - autoscale.queue.names=helloworld
        - autoscale.queue.target=10
        - autoscale.sample=2s
        - autoscale.interval=30s
        - autoscale.window=30s
        - autoscale.coverage=0.75
        - autoscale.out.streak=1
        - autoscale.in.streak=1
        - autoscale.in.step=100%
        - autoscale.out.cooldown=3m
        - autoscale.in.cooldown=5m
        - autoscale.min=0
        - autoscale.max=10
