# shellcheck shell=bash
# The real servers and libraries that tests run against. Source it after lib.sh.

need_real_parts() {
  need_packages /usr/lib/rabbitmq/bin/rabbitmq-server:rabbitmq-server redis-server:redis-server
}
