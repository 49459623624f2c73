rule_files: [../../../examples/manifests/alerts.yaml]
tests:
  # A rollout: one scrape shows two leaders, and the new replica starts from zero before it has read the Lease.
  - interval: 1m
    input_series:
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="a"}'
        values: 1x40 stale
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 1x40 stale
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="b"}'
        values: _x38 0 0 1x20
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="b"}'
        values: _x38 0 0 1x20
      - series: 'leader_election_transitions_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 90x40 stale
      - series: 'leader_election_transitions_total{name="shop",lease_namespace="prod",pod="b"}'
        values: _x38 0 90 91x20
      - series: 'leader_election_renewal_failures_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 0x20 1x20
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="0.5"}'
        values: 0+29x30
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="1"}'
        values: 0+29x30
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="2.5"}'
        values: 0+30x30
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="+Inf"}'
        values: 0+30x30
    alert_rule_test:
      - {eval_time: 40m, alertname: TenureTwoLeaders}
      - {eval_time: 42m, alertname: TenureTwoLeaders}
      - {eval_time: 45m, alertname: TenureNoLeader}
      - {eval_time: 45m, alertname: TenureLeaderFlapping}
      - {eval_time: 30m, alertname: TenureSlowRenewals}
      - {eval_time: 32m, alertname: TenureRenewalsFailing}

  # The leader goes, and the standby never takes over.
  - interval: 1m
    input_series:
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="a"}'
        values: 1x4 stale
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 1x4 stale
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="b"}'
        values: 0x20
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="b"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureNoLeader}
      - eval_time: 11m
        alertname: TenureNoLeader
        exp_alerts:
          - exp_labels: {name: shop, lease_namespace: prod, severity: critical}
            exp_annotations: {summary: No replica leads shop.}

  # Two replicas lead.
  - interval: 1m
    input_series:
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="a"}'
        values: 1x10
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 1x10
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="b"}'
        values: 1x10
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="b"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 3m
        alertname: TenureTwoLeaders
        exp_alerts:
          - exp_labels: {name: shop, lease_namespace: prod, severity: critical}
            exp_annotations: {summary: 2 replicas lead shop.}

  # The leader changes every minute, and the replicas restart.
  - interval: 1m
    input_series:
      - series: 'leader_election_transitions_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 10+1x20 stale
      - series: 'leader_election_transitions_total{name="shop",lease_namespace="prod",pod="b"}'
        values: _x21 31+1x20
    alert_rule_test:
      - eval_time: 35m
        alertname: TenureLeaderFlapping
        exp_alerts:
          - exp_labels: {name: shop, lease_namespace: prod, severity: warning}
            exp_annotations: {summary: The leader of shop changed 30 times in half an hour.}

  # A third of the renewals take over a second, and others fail.
  - interval: 1m
    input_series:
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="0.5"}'
        values: 0+20x30
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="1"}'
        values: 0+20x30
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="2.5"}'
        values: 0+30x30
      - series: 'leader_election_renewal_duration_seconds_bucket{name="shop",lease_namespace="prod",pod="a",le="+Inf"}'
        values: 0+30x30
      - series: 'leader_election_renewal_failures_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 0+1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: TenureSlowRenewals
        exp_alerts:
          - exp_labels: {name: shop, lease_namespace: prod, severity: warning}
            exp_annotations: {summary: More than a tenth of the renewals of shop take over a second.}
      - eval_time: 20m
        alertname: TenureRenewalsFailing
        exp_alerts:
          - exp_labels: {name: shop, lease_namespace: prod, severity: warning}
            exp_annotations: {summary: Renewals of shop keep failing.}

  # A Go replica leads beside ours, and other Go operators run in two namespaces.
  - interval: 1m
    input_series:
      - series: 'leader_election_master_status{name="shop",lease_namespace="prod",pod="a"}'
        values: 0x20
      - series: 'leader_election_terms_total{name="shop",lease_namespace="prod",pod="a"}'
        values: 0x20
      - series: 'leader_election_master_status{name="shop",pod="go"}'
        values: 1x20
      - series: 'leader_election_master_status{name="other",namespace="prod",pod="c"}'
        values: 1x20
      - series: 'leader_election_master_status{name="other",namespace="test",pod="d"}'
        values: 1x20
      - series: 'leader_election_master_status{name="idle",pod="e"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 15m, alertname: TenureNoLeader}
      - {eval_time: 15m, alertname: TenureTwoLeaders}
