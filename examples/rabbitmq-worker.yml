# A worker that follows a RabbitMQ queue: one replica for every 10 messages, and none while it is idle.
# Tell Waggle of the broker, then deploy your worker, which must declare the queue:
#
#   export WAGGLE_SOURCES='rabbit=amqp://USER:PASSWORD@rabbitmq/?management=http://rabbitmq:15672'
#   docker stack deploy -c examples/waggle.yml waggle
#   WORKER_IMAGE=shop/worker docker stack deploy -c examples/rabbitmq-worker.yml mail
version: "3.8"

services:
  worker:
    image: ${WORKER_IMAGE:?name the image of your worker}
    networks: [waggle] # or any other on which it reaches the broker
    stop_grace_period: 2m # longer than the longest job: Swarm picks the task that goes
    deploy:
      labels:
        - autoscale.queue.names=mail
        - autoscale.queue.target=10
        - autoscale.min=0
        - autoscale.max=20
        - autoscale.fallback=1 # while the queue cannot be read, or does not exist yet

networks:
  waggle:
    external: true
