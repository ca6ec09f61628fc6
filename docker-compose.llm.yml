# docker compose -f docker-compose.yml -f docker-compose.llm.yml up --wait
# docker compose exec edge pwcmoe reply "Send 250 dollars to Marta Quill"
# PWCMOE_LANGUAGE_MODEL names another model in Ollama's library.

x-ollama: &ollama
  image: ollama/ollama:0.12.3
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  llm:
    <<: *ollama
    restart: unless-stopped
    volumes: ["models:/root/.ollama"]
    # It needs a way out to download the model. The edge is on neither network.
    networks: [llm, download]
    healthcheck: { test: [CMD, ollama, list], interval: 5s, timeout: 3s, start_period: 30s }

  llm-download:
    <<: *ollama
    command: [pull, "${PWCMOE_LANGUAGE_MODEL:-smollm2:1.7b}"]
    environment: { OLLAMA_HOST: "llm:11434" }
    networks: [llm]
    depends_on:
      llm: { condition: service_healthy }

  basestation:
    environment:
      PWCMOE_LLM_URL: http://llm:11434/v1
      PWCMOE_LANGUAGE_MODEL: ${PWCMOE_LANGUAGE_MODEL:-smollm2:1.7b}
    networks: [link, llm]
    depends_on:
      llm-download: { condition: service_completed_successfully }

networks:
  llm: { internal: true }
  download:

volumes:
  models:
