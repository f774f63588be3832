# Run from this folder:
#   docker compose up --build --detach
name: caddy-robots

services:
  caddy:
    build:
      context: ../..
      dockerfile: examples/docker/Dockerfile
    restart: unless-stopped
    ports:
      - "80:80"
      - "443:443"
      - "443:443/udp"
    volumes:
      - ./conf:/etc/caddy:ro
      # Certificates, bans and the key that signs passes. Without this volume a new container has none of them.
      - data:/data

volumes:
  data:
