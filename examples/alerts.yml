# Prometheus alert rules for `lagtop export`. Verdicts already wait out bursts and restarts,
# so the rules that use them need no `for` of their own.
groups:
  - name: lagtop
    rules:
      - alert: ConsumerGroupStalled
        expr: lagtop_consumergroup_verdict{verdict="stalled"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.consumergroup }} has unread records on a partition that does not move"

      - alert: ConsumerGroupLosingData
        expr: lagtop_consumergroup_verdict{verdict="losing_data"} or lagtop_consumergroup_data_loss_in_seconds < 1800
        labels:
          severity: critical
        annotations:
          summary: "Retention is deleting, or about to delete, records that {{ $labels.consumergroup }} has not read"

      - alert: ConsumerGroupRebalancing
        expr: lagtop_consumergroup_verdict{verdict="rebalancing"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.consumergroup }} rebalances too often"

      - alert: ConsumerGroupBehind
        expr: max by (consumergroup) (lagtop_consumergroup_age_seconds) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.consumergroup }} is {{ $value | humanizeDuration }} behind"

      - alert: LagUnknown
        expr: lagtop_up == 0 or lagtop_poll_complete == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "lagtop cannot see the whole cluster, so other alerts may be silent"
