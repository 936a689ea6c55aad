# promtool test rules docker/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: failures fire by ratio and count, regardless of unchecked requests
    interval: 1m
    input_series:
      - { series: 'emend_requests_total{route="bad", outcome="passed"}', values: 0+9x30 }
      - { series: 'emend_requests_total{route="bad", outcome="failed"}', values: 0+1x30 }
      - { series: 'emend_requests_total{route="bad", outcome="unchecked"}', values: 0+900x30 }
      - { series: 'emend_requests_total{route="good", outcome="fixed"}', values: 0+99x30 }
      - { series: 'emend_requests_total{route="good", outcome="failed"}', values: 0+1x30 }
      - { series: 'emend_requests_total{route="quiet", outcome="failed"}', values: 0x11 1x18 }
    alert_rule_test:
      - { eval_time: 5m, alertname: EmendRepairsFailing }
      - eval_time: 20m
        alertname: EmendRepairsFailing
        exp_alerts:
          - exp_labels: { route: bad, severity: critical }
            exp_annotations: { summary: 10% of the requests under contract on route bad fail. }

  - name: errors fire, but not for requests that are rejected before routing
    interval: 1m
    input_series:
      - { series: 'emend_requests_total{route="bad", outcome="passed"}', values: 0+3x30 }
      - { series: 'emend_requests_total{route="bad", outcome="error"}', values: 0+1x30 }
      - { series: 'emend_requests_total{route="good", outcome="unchecked"}', values: 0+99x30 }
      - { series: 'emend_requests_total{route="good", outcome="error"}', values: 0+1x30 }
      - { series: 'emend_requests_total{route="none", outcome="error"}', values: 0+5x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: EmendErrors
        exp_alerts:
          - exp_labels: { route: bad, severity: warning }
            exp_annotations: { summary: 25% of the requests on route bad end in an error. }

  - name: validity is compared with the model's baseline, even one without violations
    interval: 1m
    input_series:
      - { series: 'emend_contracts_total{route="r", model="slipped", result="met"}', values: 0+10x180 1806+6x59 }
      - { series: 'emend_contracts_total{route="r", model="slipped", result="repaired"}', values: _x180 0+4x60 }
      - { series: 'emend_contracts_total{route="r", model="always-weak", result="met"}', values: 0+3x240 }
      - { series: 'emend_contracts_total{route="r", model="always-weak", result="repaired"}', values: 0+7x240 }
      - { series: 'emend_contracts_total{route="r", model="quiet", result="met"}', values: 0+10x180 1800x59 }
      - { series: 'emend_contracts_total{route="r", model="quiet", result="broken"}', values: 0x180 1+1x59 }
      - { series: 'emend_contracts_total{route="r", model="new", result="broken"}', values: _x180 0+9x60 }
    alert_rule_test:
      - { eval_time: 3h, alertname: EmendValidityDrift }
      - eval_time: 4h
        alertname: EmendValidityDrift
        exp_alerts:
          - exp_labels: { route: r, model: slipped, severity: warning }
            exp_annotations:
              summary: First-attempt validity of slipped on route r is below its baseline by 40% of requests.

  - name: escalations fire when they surge, not when they are usual or few
    interval: 1m
    input_series:
      - { series: 'emend_requests_total{route="surged", outcome="passed"}', values: 0+10x120 1207+7x29 }
      - { series: 'emend_requests_total{route="surged", outcome="escalated"}', values: 0x120 3+3x29 }
      - { series: 'emend_requests_total{route="usual", outcome="passed"}', values: 0+7x150 }
      - { series: 'emend_requests_total{route="usual", outcome="escalated"}', values: 0+3x150 }
      - { series: 'emend_requests_total{route="few", outcome="passed"}', values: 0+99x150 }
      - { series: 'emend_requests_total{route="few", outcome="escalated"}', values: 0x120 1+1x29 }
    alert_rule_test:
      - { eval_time: 2h, alertname: EmendEscalationSurge }
      - eval_time: 150m
        alertname: EmendEscalationSurge
        exp_alerts:
          - exp_labels: { route: surged, severity: warning }
            exp_annotations: { summary: "30% of the requests on route surged escalate, over three times its baseline." }

  - name: an upstream is down while any replica reports it down
    interval: 1m
    input_series:
      - { series: 'emend_upstream_up{upstream="local", instance="a"}', values: 1 0 0 0 1 }
      - { series: 'emend_upstream_up{upstream="local", instance="b"}', values: 1x4 }
      - { series: 'emend_upstream_up{upstream="cloud", instance="a"}', values: 1 1 0 1 1 }
    alert_rule_test:
      - eval_time: 2m
        alertname: EmendUpstreamDown
        exp_alerts:
          - exp_labels: { upstream: local, severity: critical }
            exp_annotations: { summary: The upstream local is down. }
      - { eval_time: 4m, alertname: EmendUpstreamDown }

  - name: emend is down when a replica is unreachable or none exists
    interval: 1m
    input_series:
      - { series: 'up{job="emend", instance="a"}', values: 1 1 0 0 stale }
      - { series: 'up{job="emend-canary", instance="c"}', values: 0x6 }
    alert_rule_test:
      - { eval_time: 1m, alertname: EmendDown }
      - eval_time: 3m
        alertname: EmendDown
        exp_alerts:
          - exp_labels: { job: emend, instance: a, severity: critical }
            exp_annotations: { summary: Prometheus cannot reach a. }
      - eval_time: 6m
        alertname: EmendDown
        exp_alerts:
          - exp_labels: { job: emend, severity: critical }
            exp_annotations: { summary: Prometheus cannot reach any replica of emend. }

  - name: a canary is down when it reports 0 or stops reporting
    interval: 1m
    input_series:
      - { series: 'emend_canary_up{suite="failing"}', values: 1x4 0x15 }
      - { series: 'emend_canary_up{suite="silent"}', values: 1x4 stale }
      - { series: 'emend_canary_up{suite="well"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 8m, alertname: EmendCanaryDown }
      - eval_time: 15m
        alertname: EmendCanaryDown
        exp_alerts:
          - exp_labels: { suite: failing, severity: critical }
            exp_annotations: { summary: The canary failing is down. }
          - exp_labels: { suite: silent, severity: critical }
            exp_annotations: { summary: The canary silent is down. }

  - name: a canary's score is compared with its baseline
    interval: 1m
    input_series:
      - { series: 'emend_canary_score{suite="dropped"}', values: 9x120 7x40 }
      - { series: 'emend_canary_score{suite="hard"}', values: 5x161 }
    alert_rule_test:
      - { eval_time: 140m, alertname: EmendCanaryScoreDropped }
      - eval_time: 160m
        alertname: EmendCanaryScoreDropped
        exp_alerts:
          - exp_labels: { suite: dropped, severity: warning }
            exp_annotations: { summary: The canary dropped scores 2.0 below its baseline. }

  - name: store errors fire when they persist, not for a single error
    interval: 1m
    input_series:
      - { series: emend_store_errors_total, values: 0 0 3x18 4+1x15 }
    alert_rule_test:
      - { eval_time: 13m, alertname: EmendStoreErrors }
      - eval_time: 35m
        alertname: EmendStoreErrors
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "emend cannot use Redis. Requests are served, but replicas share nothing." }

  - name: the first failed reload fires
    interval: 1m
    input_series:
      - { series: 'emend_config_reloads_total{instance="a", result="error"}', values: 0x4 1x20 }
      - { series: 'emend_config_reloads_total{instance="b", result="ok"}', values: 0x4 1x20 }
    alert_rule_test:
      - eval_time: 6m
        alertname: EmendReloadFailed
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: a refused a new configuration and kept the old one. }
      - { eval_time: 25m, alertname: EmendReloadFailed }

  - name: a budget fires at 80%, once for all replicas
    interval: 1m
    input_series:
      - { series: 'emend_key_budget_usd{instance="a", key="ci"}', values: 5x10 }
      - { series: 'emend_key_budget_usd{instance="b", key="ci"}', values: 5x10 }
      - { series: 'emend_key_spend_usd{instance="a", key="ci"}', values: 3.9x4 4x5 }
      - { series: 'emend_key_spend_usd{instance="b", key="ci"}', values: 3.9x4 4x5 }
    alert_rule_test:
      - { eval_time: 3m, alertname: EmendBudgetNearlySpent }
      - eval_time: 7m
        alertname: EmendBudgetNearlySpent
        exp_alerts:
          - exp_labels: { key: ci, severity: warning }
            exp_annotations: { summary: The key ci has spent 80% of its budget. }
