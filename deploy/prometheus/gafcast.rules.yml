# Alerts for gafcast. Each has an entry in docs/runbooks.md and cases in gafcast.test.yml.
# They expect scrape jobs whose names begin with "gafcast", one for each consumer group.
# A critical alert should wake someone. A warning should become a ticket.
#
# It is all one group, because a group's rules run in order: the alerts see this round's limits.
groups:
  - name: gafcast
    interval: 1m
    rules:
      # ---- Every threshold. Change them here. ----

      # The newest sample may be this old, and three steps more. Collectors send every 15 minutes.
      - record: gafcast:limit:sample_age_seconds
        expr: vector(20 * 60)
      # A daemon that keeps up falls below this in every step, whatever its bursts.
      - record: gafcast:limit:lag_records
        expr: vector(10000)
      - record: gafcast:limit:rejected_ratio
        expr: vector(0.01)
      # The intervals aim at 0.9, and stay within 0.88 to 0.92 on real traces.
      - record: gafcast:limit:lowest_coverage
        expr: vector(0.85)
      - record: gafcast:limit:highest_coverage
        expr: vector(0.97)
      # At 1 the model ties with repeating the last value, which is right for a random walk.
      - record: gafcast:limit:relative_error
        expr: vector(1.05)
      # Four snapshots missed, at the default of one every 15 minutes.
      - record: gafcast:limit:snapshot_age_seconds
        expr: vector(60 * 60)

      # ---- What the alerts share ----

      # The inventory's labels. Where a target has a `region` or `site` of its own and is scraped
      # without honor_labels, Prometheus renames the inventory's to `exported_*`.
      - record: gafcast:station
        expr: |
          topk by (job, station) (1, max by (job, station, region, site) (
            label_replace(
              label_replace(gafcast_station_info, "region", "$1", "exported_region", "(.+)"),
              "site", "$1", "exported_site", "(.+)"
            )
          ))

      # Without `instance`, so that an incident stays one alert when its partition moves.
      # To route on more of the inventory's labels, add them here and above.
      - record: gafcast:incident
        expr: |
          max by (job, station, kpi, kind, severity) (gafcast_event_active{severity!="info"})
            * on (job, station) group_left (region, site) gafcast:station
          or on (job, station, kpi, kind, severity)
            max by (job, station, kpi, kind, severity) (gafcast_event_active{severity!="info"})

      # The same for problems, with the region and site that all of a problem's stations share.
      - record: gafcast:problem
        expr: |
          max by (job, id, scope, severity) (gafcast_problem_active)
            * on (job, id) group_left (region, site)
              topk by (job, id) (1, max by (job, id, region, site) (
                label_replace(
                  label_replace(gafcast_problem_info, "region", "$1", "exported_region", "(.+)"),
                  "site", "$1", "exported_site", "(.+)"
                )
              ))
          or on (job, id, scope, severity) max by (job, id, scope, severity) (gafcast_problem_active)

      # 1 or 0. A partition whose samples are old but advancing is catching up, and has not stopped.
      - record: gafcast:partition_stopped
        expr: |
          min by (job, partition) (
            (
              time() - gafcast_last_sample_timestamp_seconds
                - on (job, instance) group_left () 3 * gafcast_step_seconds
              > bool scalar(gafcast:limit:sample_age_seconds)
            )
            * (changes(gafcast_last_sample_timestamp_seconds[20m]) == bool 0)
          )

      - record: gafcast:coverage
        expr: |
          sum by (job, kpi) (gafcast_fleet_coverage_ratio * gafcast_fleet_scored_series)
            / (sum by (job, kpi) (gafcast_fleet_scored_series) > 0)

      # ---- The network ----

      - alert: GafcastProblem
        expr: gafcast:problem{severity="critical"}
        for: 2m
        keep_firing_for: 5m # through a restart or a rebalance
        labels:
          severity: critical
        annotations: &problem
          summary: >-
            {{ with printf "gafcast_problem_info{job=%q,id=%q}" $labels.job $labels.id | query -}}
            {{ . | first | label "summary" }}
            {{- else }}Problem {{ $labels.id }}: {{ $labels.scope }}{{ end }}
            {{- with printf "gafcast_problem_stations{job=%q,id=%q} > 1" $labels.job $labels.id | query -}}
            , at {{ . | first | value }} stations
            {{- end }}
          page: >-
            {{ with printf "gafcast_problem_info{job=%q,id=%q}" $labels.job $labels.id | query -}}
            {{ . | first | label "page" }}/?problem={{ $labels.id }}
            {{- end }}
          runbook: docs/runbooks.md#gafcastproblem

      # A healthy station has a few warnings a week, so only those of an area become tickets.
      - alert: GafcastProblem
        expr: gafcast:problem{severity="warning", scope!~"station=.*"}
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations: *problem

      - alert: GafcastStationSilent
        expr: gafcast:incident{kind="silent"}
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.station }} has stopped sending {{ $labels.kpi }}"
          page: &incident_page >-
            {{ with printf "gafcast_event_since_timestamp_seconds{job=%q,station=%+q,kpi=%+q,kind=%q}"
            $labels.job $labels.station $labels.kpi $labels.kind | query -}}
            {{ . | first | label "page" }}/?event={{ . | first | label "id" }}
            {{- end }}
          runbook: docs/runbooks.md#gafcaststationsilent

      - alert: GafcastDrift
        expr: gafcast:incident{kind="drift"}
        for: 1h
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ if eq $labels.station "*" }}The whole fleet{{ else }}{{ $labels.station }}{{ end }}
            no longer behaves as it did, in {{ $labels.kpi }}
          page: *incident_page
          runbook: docs/runbooks.md#gafcastdrift

      # Only one daemon of a group has this metric. Without it, nothing above can page.
      - alert: GafcastProblemsUnwatched
        expr: max by (job) (gafcast_ready) == 1 unless on (job) gafcast_problems
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: No daemon reports problems, so no fault of the network will page
          runbook: docs/runbooks.md#gafcastproblemsunwatched

      # ---- The feed ----

      # The second half is a job with no age to judge: it has had no sample, or holds no partition.
      - alert: GafcastFeedStopped
        expr: |
          min by (job) (gafcast:partition_stopped) == 1
          or
          max by (job) (
            time() - process_start_time_seconds
              - on (job, instance) (3 * gafcast_step_seconds or 0 * gafcast_ready)
          ) > scalar(gafcast:limit:sample_age_seconds)
            unless on (job) gafcast_last_sample_timestamp_seconds
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No new samples reach gafcast, so no station is being watched
          runbook: docs/runbooks.md#gafcastfeedstopped

      - alert: GafcastPartitionStopped
        expr: |
          gafcast:partition_stopped == 1
            and on (job) min by (job) (gafcast:partition_stopped) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Partition {{ $labels.partition }} has no new samples, while others go on
          runbook: docs/runbooks.md#gafcastpartitionstopped

      # A repeat is harmless, and a missing value is the station's own report.
      - alert: GafcastRejects
        expr: |
          sum by (job, reason) (rate(gafcast_rejected_total{reason!~"duplicate|missing"}[30m]))
            / on (job) group_left () (
              sum by (job) (rate(gafcast_samples_total[30m]))
              + sum by (job) (rate(gafcast_rejected_total[30m]))
            )
          > scalar(gafcast:limit:rejected_ratio)
        for: 35m # longer than the range, so that one bad burst is no ticket
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the input is rejected as {{ $labels.reason }}"
          runbook: docs/runbooks.md#gafcastrejects

      # ---- The model ----

      # A KPI that is mostly zero is rightly covered almost always, so too high means in all KPIs.
      - alert: GafcastCoverageOff
        expr: |
          gafcast:coverage < scalar(gafcast:limit:lowest_coverage)
          or
          min by (job) (gafcast:coverage) > scalar(gafcast:limit:highest_coverage)
        for: 6h
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The 90% intervals hold {{ $value | humanizePercentage }} of the samples
            {{- with $labels.kpi }} of {{ . }}{{ end }}
          runbook: docs/runbooks.md#gafcastcoverageoff

      - alert: GafcastLosingToBaseline
        expr: |
          exp(
            sum by (job, kpi) (ln(gafcast_fleet_relative_error) * gafcast_fleet_scored_series)
              / (sum by (job, kpi) (gafcast_fleet_scored_series) > 0)
          ) > scalar(gafcast:limit:relative_error)
        for: 6h
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The error in {{ $labels.kpi }} is {{ $value | printf "%.2f" }} times
            that of repeating the last value
          runbook: docs/runbooks.md#gafcastlosingtobaseline

      # ---- The daemon ----

      # No target answers; or a job's targets have left service discovery; or there never was one.
      - alert: GafcastDown
        expr: |
          max by (job) (up{job=~"gafcast.*"}) == 0
          or
          max by (job) (last_over_time(up{job=~"gafcast.*"}[6h])) unless on (job) up
          or
          absent_over_time(up{job=~"gafcast.*"}[6h])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No gafcast daemon answers, so no station is being watched
          runbook: docs/runbooks.md#gafcastdown

      - alert: GafcastInstanceUnhealthy
        expr: |
          max by (job, instance) (up{job=~"gafcast.*"} == 0 or gafcast_ready == 0)
            and on (job) max by (job) (up{job=~"gafcast.*"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is down or not ready"
          runbook: docs/runbooks.md#gafcastinstanceunhealthy

      - alert: GafcastLag
        expr: |
          sum by (job) (
            min_over_time(gafcast_consumer_lag_records[5m]) and gafcast_consumer_lag_records
          ) > scalar(gafcast:limit:lag_records)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: gafcast is {{ $value | humanize }} records behind, so its alerts come late
          runbook: docs/runbooks.md#gafcastlag

      - alert: GafcastOutputBlocked
        expr: gafcast_paused == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write to Kafka, and has stopped reading"
          runbook: docs/runbooks.md#gafcastoutputblocked

      # The second half is a daemon that has never managed one. An idle partition needs none.
      - alert: GafcastSnapshotsFailing
        expr: |
          max by (job, instance) (
            time() - gafcast_last_snapshot_timestamp_seconds
              > scalar(gafcast:limit:snapshot_age_seconds)
            and changes(gafcast_last_sample_timestamp_seconds[20m]) > 0
          )
          or
          increase(gafcast_snapshot_failures_total[20m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not saving its state"
          runbook: docs/runbooks.md#gafcastsnapshotsfailing

      # Most losses are found at start-up, before the first scrape, where `increase` sees none.
      - alert: GafcastDataLost
        expr: |
          (gafcast_lost_records_total > 0 or gafcast_discontinuities_total > 0)
            and on (job, instance) time() - process_start_time_seconds < 3600
          or increase(gafcast_lost_records_total[1h]) > 0
          or increase(gafcast_discontinuities_total[1h]) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Partition {{ $labels.partition }} lost records or its snapshot
          runbook: docs/runbooks.md#gafcastdatalost

      - alert: GafcastReloadRefused
        expr: gafcast_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused a changed file, and runs with the old one"
          runbook: docs/runbooks.md#gafcastreloadrefused
