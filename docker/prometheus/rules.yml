# A ratio alone would fire on a single request at low traffic, so each ratio alert also requires a minimum count.
groups:
  - name: emend
    rules:
      - record: route_outcome:emend_requests:increase10m
        expr: sum by (route, outcome) (increase(emend_requests_total[10m]))
      - record: route_model_result:emend_contracts:increase30m
        expr: sum by (route, model, result) (increase(emend_contracts_total[30m]))
      # A baseline covers the day before the last hour, so it excludes the change that it is compared with.
      - record: route_outcome:emend_requests:baseline
        expr: sum by (route, outcome) (increase(emend_requests_total[1d] offset 1h))
      - record: route_model_result:emend_contracts:baseline
        expr: sum by (route, model, result) (increase(emend_contracts_total[1d] offset 1h))

      - alert: EmendRepairsFailing
        expr: |
          (sum by (route) (route_outcome:emend_requests:increase10m{outcome="failed"}) >= 3)
            / sum by (route) (route_outcome:emend_requests:increase10m{outcome=~"passed|fixed|reasked|escalated|failed"})
            > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests under contract on route {{ $labels.route }} fail."

      - alert: EmendErrors
        expr: |
          (sum by (route) (route_outcome:emend_requests:increase10m{outcome="error", route!="none"}) >= 3)
            / sum by (route) (route_outcome:emend_requests:increase10m)
            > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests on route {{ $labels.route }} end in an error."

      - alert: EmendValidityDrift
        expr: |
          sum by (route, model) (route_model_result:emend_contracts:increase30m{result!="met"})
            / (sum by (route, model) (route_model_result:emend_contracts:increase30m) >= 50)
          -
          (
            1 - sum by (route, model) (route_model_result:emend_contracts:baseline{result="met"})
              / (sum by (route, model) (route_model_result:emend_contracts:baseline) >= 200)
          )
          > 0.15
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            First-attempt validity of {{ $labels.model }} on route {{ $labels.route }}
            is below its baseline by {{ $value | humanizePercentage }} of requests.

      - alert: EmendEscalationSurge
        expr: |
          (sum by (route) (route_outcome:emend_requests:increase10m{outcome="escalated"}) >= 5)
            / sum by (route) (route_outcome:emend_requests:increase10m)
            > 0.05
          > 3 * sum by (route) (route_outcome:emend_requests:baseline{outcome="escalated"})
            / (sum by (route) (route_outcome:emend_requests:baseline) >= 200)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the requests on route {{ $labels.route }} escalate,
            over three times its baseline.

      - alert: EmendBudgetNearlySpent
        expr: max by (key) (emend_key_spend_usd / emend_key_budget_usd) >= 0.8
        labels: { severity: warning }
        annotations:
          summary: The key {{ $labels.key }} has spent {{ $value | humanizePercentage }} of its budget.

      - alert: EmendUpstreamDown
        expr: min by (upstream) (emend_upstream_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The upstream {{ $labels.upstream }} is down.

      - alert: EmendDown
        expr: up{job="emend"} == 0 or absent(up{job="emend"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot reach {{ or $labels.instance "any replica of emend" }}.

      - alert: EmendCanaryDown
        # The second operand matches a canary that has stopped reporting.
        expr: |
          min by (suite) (emend_canary_up) == 0
            or (max by (suite) (max_over_time(emend_canary_up[1h])) unless on (suite) emend_canary_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The canary {{ $labels.suite }} is down.

      - alert: EmendCanaryScoreDropped
        expr: avg by (suite) (avg_over_time(emend_canary_score[1d] offset 1h)) - avg by (suite) (emend_canary_score) > 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The canary {{ $labels.suite }} scores {{ $value | printf "%.1f" }} below its baseline.

      - alert: EmendStoreErrors
        expr: sum(increase(emend_store_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: emend cannot use Redis. Requests are served, but replicas share nothing.

      - alert: EmendReloadFailed
        expr: sum by (instance) (increase(emend_config_reloads_total{result="error"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a new configuration and kept the old one."
