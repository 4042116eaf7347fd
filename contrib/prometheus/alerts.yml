# Alerts on the file that `apicheck --metrics-file` writes for node_exporter's textfile collector.
groups:
  - name: apicheck
    rules:
      - alert: ApicheckFailing
        expr: apicheck_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The API server check fails on {{ $labels.instance }}
          # The reason is no label of the alert, or each change of it would restart the wait.
          description: >-
            The reason is
            {{ range printf "apicheck_reason{instance=%q,tag=%q} == 1" $labels.instance $labels.tag | query }}{{ .Labels.reason }}{{ end }}.
            Run `apicheck explain` on that node.

      # With several clusters in one Prometheus, add their label to `by`.
      - alert: ApicheckFailingEverywhere
        expr: max by (job, tag) (apicheck_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The API server check fails on every node
          description: The VIP has no healthy node to move to. Run `apicheck explain` on any of them.

      - alert: ApicheckFlapping
        expr: changes(apicheck_up[15m]) > 5
        labels:
          severity: warning
        annotations:
          summary: The API server check keeps changing its verdict on {{ $labels.instance }}
          description: The VIP may be moving back and forth. `apicheck explain` lists the recent changes.

      # The file outlives its writer, so a check that has stopped still reads as up.
      - alert: ApicheckNotRunning
        expr: time() - apicheck_last_run_timestamp_seconds > 180
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: keepalived has stopped running the check on {{ $labels.instance }}
          description: keepalived is down or has dropped the script. Run `apicheck explain` on that node.

      - alert: ApicheckCertificateExpiring
        expr: apicheck_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: A certificate on {{ $labels.instance }} has less than 30 days left
          description: Renew the {{ $labels.role }} certificate {{ $labels.subject }}.

      - alert: ApicheckCertificateExpiringSoon
        expr: apicheck_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels:
          severity: critical
        annotations:
          summary: A certificate on {{ $labels.instance }} has less than 7 days left
          description: Renew the {{ $labels.role }} certificate {{ $labels.subject }}.
