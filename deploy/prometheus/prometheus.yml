# For the compose stack. Elsewhere, copy the rule file and the scrape job.
global:
  scrape_interval: 30s

rule_files:
  - gafcast.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: gafcast
    honor_labels: true # or a target's own `region` would replace the inventory's
    static_configs:
      - targets: [gafcast:9480]
