# docker compose up                    a simulated camera, on port 8000
# docker compose --profile camera up   also a RealSense camera, on 8001
# docker compose --profile gpu up      also a server on CUDA, on 8002
# docker compose --profile scale up    also two replicas behind nginx, on 8080
# docker compose exec handcue handcue token --link   prints the page's link
name: handcue

x-server: &server
  build: &build
    context: .
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: { HANDCUE_TOKEN }
  # The stream settings, and the token that all services share when HANDCUE_TOKEN is not set.
  volumes:
    - state:/var/lib/handcue

services:
  handcue:
    <<: *server
    ports: ["127.0.0.1:8000:8000"]

  camera:
    <<: *server
    profiles: [camera]
    command: [serve, --source, realsense]
    environment: { HANDCUE_TOKEN, HANDCUE_PORT: 8001, HANDCUE_STREAM_SETTINGS_FILE: camera-streams.json }
    ports: ["127.0.0.1:8001:8001"]
    volumes:
      - state:/var/lib/handcue
      - /dev:/dev
    # Video4Linux and USB devices, so that a camera may be plugged in again.
    device_cgroup_rules: ["c 81:* rmw", "c 189:* rmw"]
    group_add: [video]

  gpu:
    <<: *server
    profiles: [gpu]
    build:
      <<: *build
      args:
        EXTRAS: "[gpu]"
    command: [serve, --source, simulated, --loop, --device, cuda]
    environment: { HANDCUE_TOKEN, HANDCUE_PORT: 8002, HANDCUE_STREAM_SETTINGS_FILE: gpu-streams.json }
    ports: ["127.0.0.1:8002:8002"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  replica-1: &replica
    <<: *server
    profiles: [scale]
    command: [serve]
    environment: { HANDCUE_TOKEN, HANDCUE_STREAM_SETTINGS_FILE: replica-streams.json }

  replica-2: *replica

  proxy:
    image: nginxinc/nginx-unprivileged:stable-alpine
    profiles: [scale]
    restart: unless-stopped
    depends_on: [replica-1, replica-2]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./docker/nginx.conf:/etc/nginx/conf.d/default.conf:ro

volumes:
  state:
