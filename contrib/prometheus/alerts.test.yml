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
              description: keepalived is down, it has dropped the script, or the metrics are gone. Run `apicheck explain` on that node.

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

  - name: an old success does not hide that every other node fails
    interval: 1m
    input_series:
      - {series: 'apicheck_up{job="node",instance="cp1",tag="apicheck"}', values: 1+0x10}
      - {series: 'apicheck_last_run_timestamp_seconds{job="node",instance="cp1",tag="apicheck"}', values: 0+0x10}
      - {series: 'apicheck_up{job="node",instance="cp2",tag="apicheck"}', values: 0+0x10}
      - {series: 'apicheck_last_run_timestamp_seconds{job="node",instance="cp2",tag="apicheck"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: ApicheckFailingEverywhere}
      - eval_time: 5m
        alertname: ApicheckFailingEverywhere
        exp_alerts:
          - exp_labels: {job: node, tag: apicheck, severity: critical}
            exp_annotations:
              summary: The API server check fails on every node
              description: The VIP has no healthy node to move to. Run `apicheck explain` on any of them.

  - name: both files of a node vanish, and another node never had that of explain
    interval: 1m
    input_series:
      - {series: 'apicheck_last_run_timestamp_seconds{instance="cp1",tag="apicheck"}', values: 0 60 stale}
      - {series: 'apicheck_explain_last_run_timestamp_seconds{instance="cp1"}', values: 0 60 stale}
      - {series: 'apicheck_up{instance="cp2",tag="apicheck"}', values: 1+0x20}
    promql_expr_test:
      - eval_time: 12m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="ApicheckNotRunning",instance="cp1"}', value: 1}
          - {labels: '{alertname="ApicheckExplainNotRunning",instance="cp1"}', value: 1}
          - {labels: '{alertname="ApicheckExplainNotEnabled",instance="cp2"}', value: 1}

  - name: no node has any metrics
    interval: 1m
    alert_rule_test:
      - eval_time: 10m
        alertname: ApicheckExplainNotEnabled
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: There are no metrics of apicheck explain from any node
              description: Run `systemctl enable --now apicheck-explain.timer` on each node.

  - name: two nodes claim the VIP for a moment in a failover, and later for good
    interval: 1m
    input_series:
      - {series: 'apicheck_explain_vip_holder{instance="cp1",vip="192.0.2.100",holder="self"}', values: 1 1 stale _ _ 1 1 1}
      - {series: 'apicheck_explain_vip_holder{instance="cp2",vip="192.0.2.100",holder="self"}', values: _ 1 1 1 1 1 1 1}
    alert_rule_test:
      - {eval_time: 3m, alertname: ApicheckSplitBrain}
      - eval_time: 7m
        alertname: ApicheckSplitBrain
        exp_alerts:
          - exp_labels: {vip: 192.0.2.100, severity: critical}
            exp_annotations:
              summary: More than one host has the VIP 192.0.2.100
              description: Clients reach either of them. Run `apicheck explain` on each node.

  - name: one node is faulty, and another cannot be judged
    interval: 1m
    input_series:
      - {series: 'apicheck_explain_verdict{instance="cp1",verdict="faulty"}', values: 1+0x20}
      - {series: 'apicheck_explain_finding{instance="cp1",id="no-failover",severity="error"}', values: 1+0x20}
      - {series: 'apicheck_explain_finding{instance="cp1",id="config-syntax",severity="error"}', values: 2+0x20}
      - {series: 'apicheck_explain_finding{instance="cp1",id="slow-failover",severity="warning"}', values: 1+0x20}
      - {series: 'apicheck_explain_verdict{instance="cp2",verdict="faulty"}', values: 0+0x20}
      - {series: 'apicheck_explain_verdict{instance="cp2",verdict="unproven"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 5m
        alertname: ApicheckFaulty
        exp_alerts:
          - exp_labels: {instance: cp1, verdict: faulty, severity: warning}
            exp_annotations:
              summary: apicheck explain finds an error on cp1
              description: "Run `apicheck explain` on that node. It finds: config-syntax no-failover"
      - eval_time: 15m
        alertname: ApicheckUnproven
        exp_alerts:
          - exp_labels: {instance: cp2, verdict: unproven, severity: warning}
            exp_annotations:
              summary: apicheck explain cannot judge cp2
              description: Run `apicheck explain` on that node to see what it had to skip.
