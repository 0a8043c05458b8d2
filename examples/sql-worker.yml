# River workers that follow their jobs table, to and from zero. Waggle needs the database as a source:
#
#   export WAGGLE_SOURCES='db=postgres://waggle:PASSWORD@postgres/shop'
#   docker stack deploy -c examples/waggle.yml waggle
#   WORKER_IMAGE=my-worker docker stack deploy -c examples/sql-worker.yml shop
version: "3.8"

services:
  worker:
    image: ${WORKER_IMAGE:-my-worker}
    stop_grace_period: 2m # longer than the longest job: Swarm picks the task that goes
    deploy:
      labels:
        - autoscale.sql.jobs.query=SELECT count(*) FROM river_job WHERE state IN ('available', 'scheduled', 'retryable') AND scheduled_at <= now()
        - autoscale.sql.jobs.running=SELECT count(*) FROM river_job WHERE state = 'running'
        - autoscale.sql.jobs.kind=backlog
        - autoscale.sql.jobs.target=10
        - autoscale.min=0
