# Prometheus rules for Tenure's metrics. docs/on-call.md says what to do about each.
# For the Prometheus Operator, put `groups` under the `spec` of a PrometheusRule.
#
# An election is known by its Lease. If one Prometheus sees several clusters, or one lock file's path on several hosts,
# add the label that tells them apart to each `by`.
#
# Go programs report leader_election_master_status too, but do not say which namespace the Lease is in. Only Tenure's
# replicas have leader_election_terms_total.
groups:
  - name: tenure
    rules:
      # Five minutes outlast the wait for a dead leader under every preset.
      - alert: TenureNoLeader
        expr: >-
          sum by (lease_namespace, name) (leader_election_master_status and leader_election_terms_total) == 0
          unless on (name) (leader_election_master_status == 1 unless leader_election_terms_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica leads {{ $labels.name }}.

      # Replicas are scraped at different moments, so a sound handover can show two leaders for one scrape interval.
      - alert: TenureTwoLeaders
        expr: sum by (lease_namespace, name) (leader_election_master_status and leader_election_terms_total) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} replicas lead {{ $labels.name }}."

      # The Lease keeps this count and every replica reports it, so it survives their restarts. `increase` would take
      # a new replica's first reading for a jump.
      - alert: TenureLeaderFlapping
        expr: >-
          max by (lease_namespace, name) (leader_election_transitions_total)
          - max by (lease_namespace, name) (leader_election_transitions_total offset 30m > 0) > 6
        labels: {severity: warning}
        annotations:
          summary: The leader of {{ $labels.name }} changed {{ $value }} times in half an hour.

      - alert: TenureSlowRenewals
        expr: >-
          histogram_quantile(0.9, sum by (lease_namespace, name, le)
          (rate(leader_election_renewal_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the renewals of {{ $labels.name }} take over a second.

      # The histogram has only the renewals that were acknowledged.
      - alert: TenureRenewalsFailing
        expr: sum by (lease_namespace, name) (increase(leader_election_renewal_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Renewals of {{ $labels.name }} keep failing.
