# An example for three hosts. Replica I serves its metrics on the port (base port + 99 - I). It listens
# only on loopback until its replica.yaml has a metrics-listen.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  # TagmaReplicaDown knows the job by this name. Replicas add the labels cluster and replica themselves.
  - job_name: tagma
    static_configs:
      - targets: [a.example:7499, b.example:7498, c.example:7497]
