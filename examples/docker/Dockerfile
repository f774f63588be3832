# Caddy with the module. Build from the top of the checkout:
#   docker build -f examples/docker/Dockerfile -t caddy-robots .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
# .ci/run runs this line as it stands, so keep it on one line.
RUN go run github.com/caddyserver/xcaddy/cmd/xcaddy@v0.4.5 build v2.11.9 --with github.com/caddyrobots/caddy-robots@v0.0.0=.

FROM caddy:2
COPY --from=build /src/caddy /usr/bin/caddy
