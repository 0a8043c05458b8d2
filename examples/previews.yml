# A preview of each branch, which runs only while someone looks at it. It needs the gateway.
#
#   BRANCH=new-cart IMAGE=shop:new-cart docker stack deploy -c examples/previews.yml preview-new-cart
#
# That one answers at new-cart.preview.localhost. Set DOMAIN to your own, in place of preview.localhost.
version: "3.8"

services:
  web:
    image: ${IMAGE:-nginx:alpine}
    networks: [waggle] # where the gateway reaches it
    deploy:
      labels:
        # On its own, since Docker forgets a missing variable when another follows it in the same value.
        - preview.branch=${BRANCH:?name the branch}
        - autoscale.http.host=${BRANCH}.${DOMAIN:-preview.localhost}
        - autoscale.http.port=80
        - autoscale.min=0
        - autoscale.in.streak=15m # it sleeps after this long with no request
        - autoscale.http.ignore=/robots.txt,UptimeRobot

networks:
  waggle:
    external: true
