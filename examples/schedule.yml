# Schedules. web follows its CPU, and has at least 4 replicas in Berlin's office hours. preview has
# no signal: it runs one replica in those hours, and none otherwise.
#
#   docker stack deploy -c examples/schedule.yml shop
version: "3.8"

services:
  web:
    image: nginx:alpine
    deploy:
      resources:
        limits:
          cpus: "0.5"
      labels:
        - autoscale.cpu.out=70
        - autoscale.schedule.office.cron=0 8 * * mon-fri
        - autoscale.schedule.office.for=10h
        - autoscale.schedule.office.timezone=Europe/Berlin
        - autoscale.schedule.office.min=4

  preview:
    image: nginx:alpine
    deploy:
      labels:
        - autoscale.min=0
        - autoscale.schedule.office.cron=0 8 * * mon-fri
        - autoscale.schedule.office.for=10h
        - autoscale.schedule.office.timezone=Europe/Berlin
        - autoscale.schedule.office.min=1
