rule_files: [../../../../../examples/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a handover is quiet, and a lasting lack or excess of leaders is not
    interval: 1m
    input_series:
      - {series: 'waggle_leader{instance="a"}', values: 1 0 0 1 0 0 0 0 1 1 1 1 stale}
      - {series: 'waggle_leader{instance="b"}', values: 0 0 1 1 1 0 0 0 0 1 1 1 stale}
    promql_expr_test:
      - {eval_time: 6m, expr: 'count_over_time(ALERTS{alertstate="firing"}[7m])', exp_samples: []}
    alert_rule_test:
      - eval_time: 7m
        alertname: WaggleHasNoLeader
        exp_alerts: &none
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No controller leads, or none can be scraped. Nothing is scaled without one."}
      - {eval_time: 8m, alertname: WaggleHasNoLeader, exp_alerts: []}
      - eval_time: 11m
        alertname: WaggleHasSeveralLeaders
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Several controllers lead, or one is scraped under two addresses."}
      - {eval_time: 14m, alertname: WaggleHasNoLeader, exp_alerts: *none}

  - name: only what lasts is an alert, also across a change of leader
    interval: 1m
    input_series:
      - {series: 'waggle_service_warning{instance="a",service="web"}', values: 1 1 1 stale}
      - {series: 'waggle_service_warning{instance="b",service="web"}', values: _ _ _ 1 1 1}
      - {series: 'waggle_service_warning{service="brief"}', values: 1 1 0 1 1 1}
      - {series: 'waggle_source_healthy{source="rabbit"}', values: 0x5}
      - {series: 'waggle_source_healthy{source="cache"}', values: 1x5}
      - {series: 'waggle_label_problems{service="typo",kind="invalid"}', values: 2x5}
      - {series: 'waggle_label_problems{service="other",kind="invalid"}', values: 0x5}
      - {series: 'waggle_label_problems{service="other",kind="ignored"}', values: 1x5}
      - {series: 'waggle_history_healthy{instance="a"}', values: 0x10}
      - {series: 'waggle_history_healthy{instance="b"}', values: 1x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: WaggleServiceNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, service: web}
            exp_annotations: {summary: web is held with a warning; waggle status says why.}
      - eval_time: 5m
        alertname: WaggleSourceDown
        exp_alerts:
          - exp_labels: {severity: warning, source: rabbit}
            exp_annotations: {summary: "The source rabbit is failing, so the services that read it cannot follow it."}
      - eval_time: 5m
        alertname: WaggleInvalidLabels
        exp_alerts:
          - exp_labels: {severity: warning, service: typo}
            exp_annotations: {summary: typo has invalid autoscale labels; waggle status has the fix.}
      - eval_time: 10m
        alertname: WaggleHistoryNotRecorded
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a cannot write the history. Scaling goes on.}

  - name: a service whose min is its max is not at max
    interval: 1m
    input_series:
      - {series: 'waggle_replicas_wanted{service="web"}', values: 4x15}
      - {series: 'waggle_replicas_min{service="web"}', values: 1x15}
      - {series: 'waggle_replicas_max{service="web"}', values: 4x15}
      - {series: 'waggle_replicas_wanted{service="roomy"}', values: 3x15}
      - {series: 'waggle_replicas_min{service="roomy"}', values: 1x15}
      - {series: 'waggle_replicas_max{service="roomy"}', values: 4x15}
      - {series: 'waggle_replicas_wanted{service="fixed"}', values: 2x15}
      - {series: 'waggle_replicas_min{service="fixed"}', values: 2x15}
      - {series: 'waggle_replicas_max{service="fixed"}', values: 2x15}
    alert_rule_test:
      - {eval_time: 14m, alertname: WaggleServiceAtMax, exp_alerts: []}
      - eval_time: 15m
        alertname: WaggleServiceAtMax
        exp_alerts:
          - exp_labels: {severity: warning, service: web}
            exp_annotations: {summary: "web has 4 replicas, and its max lets it grow no further."}

  - name: one silent gateway is an alert, also beside a sound one
    interval: 1m
    input_series:
      - {series: 'waggle_gateway_healthy{node="n1",task="a"}', values: 1x3}
      - {series: 'waggle_gateway_healthy{node="n1",task="b"}', values: 0x3}
      - {series: 'waggle_gateway_healthy{node="n2",task="c"}', values: 0 1 0 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: WaggleGatewayDown, exp_alerts: []}
      - eval_time: 2m
        alertname: WaggleGatewayDown
        exp_alerts:
          - exp_labels: {severity: warning, node: n1}
            exp_annotations: {summary: "The gateway on n1 does not answer the leader, so its requests wake no service."}

  - name: a pool's warning lasts, though its reason changes
    interval: 1m
    input_series:
      - {series: 'waggle_pool_warning{pool="burst",reason="provider_failing"}', values: 1 1 1 stale}
      - {series: 'waggle_pool_warning{pool="burst",reason="stopped"}', values: _ _ _ 1 1 1}
    alert_rule_test:
      - {eval_time: 4m, alertname: WagglePoolNeedsAttention, exp_alerts: []}
      - eval_time: 5m
        alertname: WagglePoolNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, pool: burst}
            exp_annotations: {summary: "Pool burst needs attention; waggle nodes has the cause and the fix."}
