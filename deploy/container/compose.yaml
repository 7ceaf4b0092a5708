# Three replicas, their counters and a Redis gateway on one machine. Each can write only its own folder of the cluster
# that this made: tagma init "$TAGMA_CLUSTER" --protocol minbft --hosts replica-0,replica-1,replica-2
x-member: &member
  image: tagma
  user: ${TAGMA_USER:?set it to the UID:GID that owns the folder of the cluster}
  command: [replica, --supervised, /var/lib/tagma]
  # A retired replica exits with 0, and stays down.
  restart: on-failure
  stop_grace_period: 15s
  read_only: true
  # The native TLS and signature libraries are unpacked there, and loaded.
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-folder: &folder
  type: bind
  target: /var/lib/tagma

services:
  usig-0:
    <<: *member
    command: [usig, /var/lib/tagma]
    network_mode: none
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER:?set it to the absolute path of the cluster}/usig-0
  replica-0:
    <<: *member
    depends_on: [usig-0]
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER}/replica-0
      - {type: bind, source: "${TAGMA_CLUSTER}/usig-0", target: /var/lib/usig-0, read_only: true}
  usig-1:
    <<: *member
    command: [usig, /var/lib/tagma]
    network_mode: none
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER}/usig-1
  replica-1:
    <<: *member
    depends_on: [usig-1]
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER}/replica-1
      - {type: bind, source: "${TAGMA_CLUSTER}/usig-1", target: /var/lib/usig-1, read_only: true}
  usig-2:
    <<: *member
    command: [usig, /var/lib/tagma]
    network_mode: none
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER}/usig-2
  replica-2:
    <<: *member
    depends_on: [usig-2]
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER}/replica-2
      - {type: bind, source: "${TAGMA_CLUSTER}/usig-2", target: /var/lib/usig-2, read_only: true}
  redis:
    <<: *member
    command: [gateway, redis, -c, /var/lib/tagma, --port, "6379", --bind, 0.0.0.0, --password-file, /var/lib/tagma/redis-password]
    ports: ["127.0.0.1:6379:6379"]
    volumes:
      - <<: *folder
        source: ${TAGMA_CLUSTER}/client
