# Streaks and a cooldown. CPU is read every 10 s, as a share of one core. Two readings in a row above
# 70% add one replica, and three below 30% remove one. After either, nothing happens for 90 s.
#
#   docker stack deploy -c examples/streak.yml streak
version: "3.8"

services:
  web:
    image: nginx:alpine
    deploy:
      labels:
        - autoscale.cpu.out=70
        - autoscale.cpu.in=30
        - autoscale.cpu.base=core
        - autoscale.sample=10s
        - autoscale.out.streak=2
        - autoscale.in.streak=3
        - autoscale.cooldown=90s
        - autoscale.out.step=1
        - autoscale.in.step=1
        - autoscale.min=1
        - autoscale.max=4
