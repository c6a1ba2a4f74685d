services:
  pnlab:
    image: pnlab
    pull_policy: never
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        UID: ${PNLAB_UID:-1000}
        GID: ${PNLAB_GID:-1000}
    init: true
    ports:
      - "127.0.0.1:8888:8888"
    volumes:
      - type: bind
        source: ${PNLAB_WORK:-./work}
        target: /home/student/work
        bind:
          # Docker would make the folder as root, and the student could not write to it.
          create_host_path: false
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
