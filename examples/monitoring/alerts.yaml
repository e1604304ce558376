# Prometheus alerting rules. Every API process reports the same gauges, hence max and min.
groups:
  - name: pausegate
    rules:
      - alert: PausegatePartMissing
        expr: min by (part) (pausegate_ready) == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Runs cannot go on: no {{ $labels.part }}" }
      - alert: PausegateInboxLag
        expr: max(pausegate_inbox_lag_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations: { summary: Accepted work is not being applied }
      - alert: PausegateUnknownOutcome
        expr: max(pausegate_unsettled_dispatches{status="unknown"}) > 0
        labels: { severity: page }
        annotations: { summary: A write may have happened; see `pausegate dispatch list` }
      - alert: PausegateNeedsAttention
        expr: max by (kind) (pausegate_attention) > 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "{{ $value }} {{ $labels.kind }}; see `pausegate attention`" }
      - alert: PausegateOldApproval
        expr: max(pausegate_oldest_pause_seconds{kind="approval"}) > 7 * 86400
        labels: { severity: ticket }
        annotations: { summary: A request has waited for a week }
      - alert: PausegateCallsFailing
        expr: max(pausegate_recent_dispatches{status="failed"}) > 10
        labels: { severity: ticket }
        annotations: { summary: Outside calls are failing }
      - alert: PausegateNoticesFailing
        expr: max(pausegate_failing_notices) > 0
        for: 30m
        labels: { severity: ticket }
        annotations: { summary: Mail or webhooks are not being delivered }
      - alert: PausegateRefusals
        expr: sum by (reason) (rate(pausegate_refusals_total{reason=~"UNAUTHENTICATED|INTERNAL_ERROR|STORE_UNAVAILABLE"}[5m])) > 1
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Calls are refused with {{ $labels.reason }}" }
