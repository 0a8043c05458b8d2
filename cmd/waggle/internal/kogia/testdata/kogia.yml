connection:
  amqp: amqp://shop:hunter2@mq:5672/prod
  docker: unix:///var/run/docker.sock
defaults:
  sample_rate: 2s
  scale_rate: 30s
  upscale_delay: 3m
  downscale_delay: 5m
  coverage: 0.75
services:
  - service: shop_mailer
    metrics:
      - queue.mail
      - mail/high#1
    threshold: 10
    max_replicas: 10
  - service: shop_reports
    metrics: [reports]
    threshold: 2
    min_replicas: 1
    max_replicas: 4
    scale_rate: 1m
