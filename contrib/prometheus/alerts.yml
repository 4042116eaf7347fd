# Alerts on two files for node_exporter's textfile collector. The check writes one when it has
# --metrics-file, and apicheck-explain.timer writes the other.
#
# A file outlives its writer. So an old failure goes on alerting, an old success is not trusted,
# and a file that is old or gone has an alert of its own.
#
# With several clusters in one Prometheus, add their label wherever `job` stands in `by` or `on`.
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

      - alert: ApicheckFailingEverywhere
        expr: >-
          min by (job, tag) (apicheck_up) == 0
          unless on (job, tag)
          (apicheck_up == 1 unless time() - apicheck_last_run_timestamp_seconds > 180)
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

      # For a node that was removed, this ends after a day.
      - alert: ApicheckNotRunning
        expr: time() - max_over_time(apicheck_last_run_timestamp_seconds[1d]) > 180
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: keepalived has stopped running the check on {{ $labels.instance }}
          description: keepalived is down, it has dropped the script, or the metrics are gone. Run `apicheck explain` on that node.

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

  # explain runs about once a minute, so a fault that lasts 2 minutes was seen twice.
  - name: apicheck-explain
    rules:
      # Nodes that are cut off from each other may each see only themselves, so their claims are counted too.
      - alert: ApicheckSplitBrain
        expr: >-
          max by (job, vip) (apicheck_explain_vip_holders) > 1
          or count by (job, vip) (
            apicheck_explain_vip_holder{holder="self"} == 1
            unless on (job, instance) time() - apicheck_explain_last_run_timestamp_seconds > 300
          ) > 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: More than one host has the VIP {{ $labels.vip }}
          description: Clients reach either of them. Run `apicheck explain` on each node.

      - alert: ApicheckVipUnreachable
        expr: >-
          max by (job, instance)
          (apicheck_explain_finding{severity="error", id=~"vip-unreachable|vip-unheld"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Clients cannot reach the VIP, as seen from {{ $labels.instance }}
          description: Run `apicheck explain` on that node, and on the node that has the VIP.

      - alert: ApicheckNoApiserver
        expr: >-
          max by (job, instance)
          (apicheck_explain_finding{severity="error", id=~"balancer-no-backend"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The balancer on {{ $labels.instance }} reaches no API server
          description: Run `apicheck explain` on that node.

      - alert: ApicheckEtcdUnhealthy
        expr: >-
          max by (job, instance)
          (apicheck_explain_finding{severity="error", id=~"etcd-unhealthy"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: etcd is full or does not work, as seen from {{ $labels.instance }}
          description: Writes may fail while the check still passes. Run `apicheck explain` on that node.

      - alert: ApicheckFaulty
        expr: apicheck_explain_verdict{verdict="faulty"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: apicheck explain finds an error on {{ $labels.instance }}
          description: >-
            Run `apicheck explain` on that node. It finds:
            {{- range printf "apicheck_explain_finding{instance=%q,severity='error'} > 0" $labels.instance | query | sortByLabel "id" }} {{ .Labels.id }}{{ end }}

      - alert: ApicheckUnproven
        expr: apicheck_explain_verdict{verdict="unproven"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: apicheck explain cannot judge {{ $labels.instance }}
          description: Run `apicheck explain` on that node to see what it had to skip.

      - alert: ApicheckExplainNotRunning
        expr: time() - max_over_time(apicheck_explain_last_run_timestamp_seconds[1d]) > 300
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The metrics of apicheck explain on {{ $labels.instance }} are old or gone
          description: Run `journalctl -u apicheck-explain` on that node.

      - alert: ApicheckExplainNotEnabled
        expr: >-
          count by (job, instance) (apicheck_up)
          unless on (job, instance) max_over_time(apicheck_explain_last_run_timestamp_seconds[1d])
          or absent_over_time(apicheck_explain_last_run_timestamp_seconds[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: There are no metrics of apicheck explain from {{ or $labels.instance "any node" }}
          description: Run `systemctl enable --now apicheck-explain.timer` on each node.

      - alert: ApicheckExplainCertificateExpiring
        expr: apicheck_explain_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: A certificate seen from {{ $labels.instance }} has less than 30 days left
          description: Renew the certificate {{ $labels.subject }} of {{ $labels.source }}.

      - alert: ApicheckExplainCertificateExpiringSoon
        expr: apicheck_explain_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels:
          severity: critical
        annotations:
          summary: A certificate seen from {{ $labels.instance }} has less than 7 days left
          description: Renew the certificate {{ $labels.subject }} of {{ $labels.source }}.
