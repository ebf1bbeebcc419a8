# From the top of the checkout, with your settings and a POSTGRES_PASSWORD in .env:
#   docker compose --env-file .env -f deploy/compose.yaml up -d --build
name: casekeep

services:
  bot:
    build: ..
    env_file: ../.env
    environment:
      CASEKEEP_DATABASE_URL: postgresql://casekeep:${POSTGRES_PASSWORD:?set it in .env}@postgres/casekeep
    volumes:
      - models:/cache
    deploy:
      replicas: 2
    init: true # reaps what MCP servers leave behind
    restart: unless-stopped
    stop_grace_period: 20s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: casekeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "casekeep"]
      interval: 5s
      retries: 12

volumes:
  models:
  postgres:
