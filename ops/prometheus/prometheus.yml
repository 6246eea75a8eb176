# Give all the nodes of one cluster the same job, with "whorl" in its name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: whorl
    static_configs:
      - targets: ["localhost:9464"]
