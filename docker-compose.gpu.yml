# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
# The host needs the NVIDIA Container Toolkit, and driver 580 or later for CUDA 13.
services:
  basestation:
    build:
      context: .
      args: { EXTRAS: "[gpu]" }
    environment:
      PWCMOE_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
