# Laid over compose.yaml: what a deployment finds in the world outside.
x-outside: &outside
  image: ${RUNYARD_IMAGE}
  init: true
  volumes: ["./checks/compose:/check:ro"]

services:
  provider:
    <<: *outside
    command: scripted-provider /check/script.yaml --host 0.0.0.0
  receiver:
    <<: *outside
    entrypoint: [python3, /check/receiver.py]
