# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one node fails, for a reason that changes, and recovers
    interval: 1m
    input_series:
      - {series: 'apicheck_up{job="node",instance="cp1",tag="apicheck"}', values: 1 0 0 0 1}
      - {series: 'apicheck_up{job="node",instance="cp2",tag="apicheck"}', values: 1 1 1 1 1}
      - {series: 'apicheck_reason{job="node",instance="cp1",tag="apicheck",reason="shutting-down"}', values: _ 1 stale}
      - {series: 'apicheck_reason{job="node",instance="cp1",tag="apicheck",reason="refused"}', values: _ _ 1 1 stale}
      - {series: 'apicheck_reason{job="node",instance="cp2",tag="apicheck",reason="ok"}', values: 1 1 1 1 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: ApicheckFailing}
      - eval_time: 2m
        alertname: ApicheckFailing
        exp_alerts:
          - exp_labels: {job: node, instance: cp1, tag: apicheck, severity: warning}
            exp_annotations:
              summary: The API server check fails on cp1
              description: The reason is refused. Run `apicheck explain` on that node.
      - {eval_time: 3m, alertname: ApicheckFailingEverywhere}
      - {eval_time: 4m, alertname: ApicheckFailing}
      - {eval_time: 4m, alertname: ApicheckFlapping}

  - name: every node fails
    interval: 1m
    input_series:
      - {series: 'apicheck_up{job="node",instance="cp1",tag="apicheck"}', values: 0 0 0 0}
      - {series: 'apicheck_up{job="node",instance="cp2",tag="apicheck"}', values: 1 1 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: ApicheckFailingEverywhere}
      - eval_time: 3m
        alertname: ApicheckFailingEverywhere
        exp_alerts:
          - exp_labels: {job: node, tag: apicheck, severity: critical}
            exp_annotations:
              summary: The API server check fails on every node
              description: The VIP has no healthy node to move to. Run `apicheck explain` on any of them.

  - name: the verdict flaps
    interval: 1m
    input_series:
      - {series: 'apicheck_up{instance="cp1",tag="apicheck"}', values: 1 0 1 0 1 0 1}
    alert_rule_test:
      - {eval_time: 5m, alertname: ApicheckFlapping}
      - eval_time: 6m
        alertname: ApicheckFlapping
        exp_alerts:
          - exp_labels: {instance: cp1, tag: apicheck, severity: warning}
            exp_annotations:
              summary: The API server check keeps changing its verdict on cp1
              description: The VIP may be moving back and forth. `apicheck explain` lists the recent changes.

  - name: the check stops on one node
    interval: 1m
    input_series:
      - {series: 'apicheck_last_run_timestamp_seconds{instance="cp1",tag="apicheck"}', values: 0+0x10}
      - {series: 'apicheck_last_run_timestamp_seconds{instance="cp2",tag="apicheck"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ApicheckNotRunning}
      - eval_time: 5m
        alertname: ApicheckNotRunning
        exp_alerts:
          - exp_labels: {instance: cp1, tag: apicheck, severity: warning}
            exp_annotations:
              summary: keepalived has stopped running the check on cp1
              description: keepalived is down or has dropped the script. Run `apicheck explain` on that node.

  - name: certificates pass 30 and 7 days before expiry
    interval: 1m
    input_series:
      # 30 days and 90 seconds, then 7 days and 90 seconds
      - series: 'apicheck_certificate_expiry_timestamp_seconds{instance="cp1",tag="apicheck",role="server",subject="CN=a"}'
        values: 2592090+0x2
      - series: 'apicheck_certificate_expiry_timestamp_seconds{instance="cp1",tag="apicheck",role="client",subject="CN=b"}'
        values: 604890+0x2
    alert_rule_test:
      - eval_time: 1m
        alertname: ApicheckCertificateExpiring
        exp_alerts:
          - &client
            exp_labels: {instance: cp1, tag: apicheck, role: client, subject: CN=b, severity: warning}
            exp_annotations:
              summary: A certificate on cp1 has less than 30 days left
              description: Renew the client certificate CN=b.
      - eval_time: 2m
        alertname: ApicheckCertificateExpiring
        exp_alerts:
          - *client
          - exp_labels: {instance: cp1, tag: apicheck, role: server, subject: CN=a, severity: warning}
            exp_annotations:
              summary: A certificate on cp1 has less than 30 days left
              description: Renew the server certificate CN=a.
      - {eval_time: 1m, alertname: ApicheckCertificateExpiringSoon}
      - eval_time: 2m
        alertname: ApicheckCertificateExpiringSoon
        exp_alerts:
          - exp_labels: {instance: cp1, tag: apicheck, role: client, subject: CN=b, severity: critical}
            exp_annotations:
              summary: A certificate on cp1 has less than 7 days left
              description: Renew the client certificate CN=b.
