# What a cluster's own Prometheus needs: this job, and the rules.
rule_files:
  - rules.yml

scrape_configs:
  - job_name: sleepward
    scrape_interval: 10s
    authorization:
      credentials_file: /etc/prometheus/secrets/sleepward/SLEEPWARD_METRICS_TOKEN
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [sleepward]
    relabel_configs:
      - source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_container_port_name
          - __meta_kubernetes_pod_phase
        regex: sleepward;http;Running
        action: keep
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: service
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
