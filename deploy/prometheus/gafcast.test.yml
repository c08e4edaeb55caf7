# promtool test rules deploy/prometheus/gafcast.test.yml
# Each value is a minute. A case that lists no exp_alerts expects none.
rule_files: [gafcast.rules.yml]
evaluation_interval: 1m

tests:
  - name: A critical problem pages once, with its labels and its link; its incidents do not
    interval: 1m
    input_series:
      - series: 'gafcast_problem_active{job="gafcast",instance="a",id="9f2c",scope="hub=H \"7\"",severity="critical"}'
        values: 1x10 stale
      - series: 'gafcast_problem_info{job="gafcast",instance="a",id="9f2c",summary="Outage in hub H \"7\"",region="north",page="http://a:9480"}'
        values: 1x10 stale
      - series: 'gafcast_problem_stations{job="gafcast",instance="a",id="9f2c"}'
        values: 300x10 stale
      - series: 'gafcast_event_active{job="gafcast",instance="a",station="B",kpi="down",kind="outage",severity="critical"}'
        values: 1x20
    alert_rule_test:
      - { alertname: GafcastProblem, eval_time: 1m }
      - alertname: GafcastProblem
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: gafcast, id: 9f2c, scope: 'hub=H "7"', severity: critical, region: north }
            exp_annotations:
              summary: Outage in hub H "7", at 300 stations
              page: http://a:9480/?problem=9f2c
              runbook: docs/runbooks.md#gafcastproblem
      - { alertname: GafcastProblem, eval_time: 17m }

  - name: A warning is a ticket for an area, once it lasts, and never for one station
    interval: 1m
    input_series:
      - series: 'gafcast_problem_active{job="gafcast",instance="a",id="1",scope="network",severity="warning"}'
        values: 1x20
      - series: 'gafcast_problem_active{job="gafcast",instance="a",id="2",scope="station=A",severity="warning"}'
        values: 1x20
    alert_rule_test:
      - { alertname: GafcastProblem, eval_time: 14m }
      - alertname: GafcastProblem
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: gafcast, id: "1", scope: network, severity: warning }
            exp_annotations:
              summary: "Problem 1: network"
              page: ""
              runbook: docs/runbooks.md#gafcastproblem

  - name: The inventory's region and site win over those of the daemon's host
    interval: 1m
    input_series:
      - series: 'gafcast_problem_active{job="gafcast",instance="a",region="dc-1",site="rack-4",id="1",scope="station=A",severity="critical"}'
        values: 1x20
      - series: 'gafcast_problem_info{job="gafcast",instance="a",region="dc-1",site="rack-4",id="1",summary="Outage at A",page="http://a",exported_region="north",exported_site="s1"}'
        values: 1x20
      - series: 'gafcast_event_active{job="gafcast",instance="a",region="dc-1",site="rack-4",station="Cell \"7\" (N)\\",kpi="up",kind="silent",severity="warning"}'
        values: 1x20
      - series: 'gafcast_event_since_timestamp_seconds{job="gafcast",instance="a",station="Cell \"7\" (N)\\",kpi="up",kind="silent",severity="warning",id="2",page="http://a"}'
        values: 0x20
      - series: 'gafcast_station_info{job="gafcast",instance="a",region="dc-1",site="rack-4",station="Cell \"7\" (N)\\",exported_region="north",exported_site="s1"}'
        values: 1x20
    alert_rule_test:
      - alertname: GafcastProblem
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: gafcast, id: "1", scope: station=A, severity: critical, site: s1, region: north }
            exp_annotations:
              summary: Outage at A
              page: http://a/?problem=1
              runbook: docs/runbooks.md#gafcastproblem
      - alertname: GafcastStationSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels:
              { job: gafcast, station: 'Cell "7" (N)\', kpi: up, kind: silent, severity: warning, site: s1, region: north }
            exp_annotations:
              summary: 'Cell "7" (N)\ has stopped sending up'
              page: http://a/?event=2
              runbook: docs/runbooks.md#gafcaststationsilent

  - name: A problem stays one alert while the network stage moves, and links to the new daemon
    interval: 1m
    input_series:
      - series: 'gafcast_problem_active{job="gafcast",instance="a",id="1",scope="station=A",severity="critical"}'
        values: 1x5 stale
      - series: 'gafcast_problem_info{job="gafcast",instance="a",id="1",summary="Outage at A",page="http://a"}'
        values: 1x5 stale
      - series: 'gafcast_problem_active{job="gafcast",instance="b",id="1",scope="station=A",severity="critical"}'
        values: _x9 1x5
      - series: 'gafcast_problem_info{job="gafcast",instance="b",id="1",summary="Outage at A",page="http://b"}'
        values: _x9 1x5
    alert_rule_test:
      - alertname: GafcastProblem
        eval_time: 8m
        exp_alerts:
          - exp_labels: &moved { job: gafcast, id: "1", scope: station=A, severity: critical }
            exp_annotations:
              summary: Outage at A
              page: http://a/?problem=1
              runbook: docs/runbooks.md#gafcastproblem
      - alertname: GafcastProblem
        eval_time: 9m
        exp_alerts:
          - exp_labels: *moved
            exp_annotations:
              summary: Outage at A
              page: http://b/?problem=1
              runbook: docs/runbooks.md#gafcastproblem

  - name: Silence and the fleet's drift become tickets once they last
    interval: 1m
    input_series:
      - series: 'gafcast_event_active{job="gafcast",instance="a",station="A",kpi="up",kind="silent",severity="warning"}'
        values: 1x70
      - series: 'gafcast_event_since_timestamp_seconds{job="gafcast",instance="a",station="A",kpi="up",kind="silent",severity="warning",id="2",page="http://a"}'
        values: 0x70
      - series: 'gafcast_event_active{job="gafcast",instance="a",station="*",kpi="up",kind="drift",severity="warning"}'
        values: 1x70
      - series: 'gafcast_event_active{job="gafcast",instance="b",station="*",kpi="up",kind="drift",severity="warning"}'
        values: 1x70
      - series: 'gafcast_event_since_timestamp_seconds{job="gafcast",instance="a",station="*",kpi="up",kind="drift",severity="warning",id="3",page="http://a"}'
        values: 0x70
    alert_rule_test:
      - { alertname: GafcastStationSilent, eval_time: 14m }
      - alertname: GafcastStationSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: gafcast, station: A, kpi: up, kind: silent, severity: warning }
            exp_annotations:
              summary: A has stopped sending up
              page: http://a/?event=2
              runbook: docs/runbooks.md#gafcaststationsilent
      - { alertname: GafcastDrift, eval_time: 59m }
      - alertname: GafcastDrift
        eval_time: 1h
        exp_alerts:
          - exp_labels: { job: gafcast, station: "*", kpi: up, kind: drift, severity: warning }
            exp_annotations:
              summary: The whole fleet no longer behaves as it did, in up
              page: http://a/?event=3
              runbook: docs/runbooks.md#gafcastdrift

  - name: A group in which no daemon reports problems pages
    interval: 1m
    input_series:
      - { series: 'gafcast_ready{job="gafcast",instance="a"}', values: 1x20 }
      - { series: 'gafcast_ready{job="gafcast-well",instance="a"}', values: 1x20 }
      - { series: 'gafcast_ready{job="gafcast-well",instance="b"}', values: 1x20 }
      - { series: 'gafcast_problems{job="gafcast-well",instance="b",severity="critical"}', values: 0x20 }
    alert_rule_test:
      - alertname: GafcastProblemsUnwatched
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: gafcast, severity: critical }
            exp_annotations:
              summary: No daemon reports problems, so no fault of the network will page
              runbook: docs/runbooks.md#gafcastproblemsunwatched

  - name: A feed that stops pages once, not for each partition
    interval: 1m
    input_series:
      - { series: 'gafcast_step_seconds{job="gafcast",instance="a"}', values: 180x80 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast",instance="a",partition="0"}', values: 0+60x10 600x70 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast",instance="a",partition="1"}', values: 0+60x10 600x70 }
    alert_rule_test:
      - { alertname: GafcastFeedStopped, eval_time: 44m }
      - alertname: GafcastFeedStopped
        eval_time: 45m
        exp_alerts: &stopped
          - exp_labels: { job: gafcast, severity: critical }
            exp_annotations:
              summary: No new samples reach gafcast, so no station is being watched
              runbook: docs/runbooks.md#gafcastfeedstopped
      - { alertname: GafcastPartitionStopped, eval_time: 70m }

  - name: A feed that never began pages too
    interval: 1m
    input_series:
      - { series: 'gafcast_step_seconds{job="gafcast",instance="a"}', values: 180x40 }
      - { series: 'process_start_time_seconds{job="gafcast",instance="a"}', values: 0x40 }
      - { series: 'process_start_time_seconds{job="node",instance="n"}', values: 0x40 }
    alert_rule_test:
      - { alertname: GafcastFeedStopped, eval_time: 30m }
      - { alertname: GafcastFeedStopped, eval_time: 36m, exp_alerts: *stopped }

  - name: So does a daemon whose partitions all went to a consumer that is not scraped
    interval: 1m
    input_series:
      - { series: 'gafcast_ready{job="gafcast",instance="a"}', values: 1x10 }
      - { series: 'process_start_time_seconds{job="gafcast",instance="a"}', values: -9000x10 }
    alert_rule_test:
      - { alertname: GafcastFeedStopped, eval_time: 5m, exp_alerts: *stopped }

  - name: Catching up and an hourly step are no stop; one quiet partition is a ticket
    interval: 1m
    input_series:
      - { series: 'gafcast_step_seconds{job="gafcast",instance="a"}', values: 180x60 }
      - { series: 'process_start_time_seconds{job="gafcast",instance="a"}', values: 0x60 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast",instance="a",partition="0"}', values: -90000+600x60 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast",instance="a",partition="1"}', values: 0x60 }
      - { series: 'gafcast_step_seconds{job="gafcast-hourly",instance="h"}', values: 3600x60 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast-hourly",instance="h",partition="0"}', values: -3600x60 }
    alert_rule_test:
      - { alertname: GafcastFeedStopped, eval_time: 59m }
      - alertname: GafcastPartitionStopped
        eval_time: 59m
        exp_alerts:
          - exp_labels: { job: gafcast, partition: "1", severity: warning }
            exp_annotations:
              summary: Partition 1 has no new samples, while others go on
              runbook: docs/runbooks.md#gafcastpartitionstopped

  - name: Steady rejects are a ticket; repeats and one bad burst are not
    interval: 1m
    input_series:
      - { series: 'gafcast_samples_total{job="gafcast"}', values: 0+700x60 }
      - { series: 'gafcast_rejected_total{job="gafcast",reason="wrong_step"}', values: 0+100x60 }
      - { series: 'gafcast_rejected_total{job="gafcast",reason="duplicate"}', values: 0+200x60 }
      - { series: 'gafcast_rejected_total{job="gafcast",reason="too_late"}', values: 0x3 9000x57 }
    alert_rule_test:
      - alertname: GafcastRejects
        eval_time: 40m
        exp_alerts:
          - exp_labels: { job: gafcast, reason: wrong_step, severity: warning }
            exp_annotations:
              summary: 10% of the input is rejected as wrong_step
              runbook: docs/runbooks.md#gafcastrejects

  - name: Accuracy is judged by KPI, and a daemon counts by its series
    interval: 1m
    input_series:
      - { series: 'gafcast_fleet_scored_series{job="gafcast",instance="a",kpi="up"}', values: 100x365 }
      - { series: 'gafcast_fleet_coverage_ratio{job="gafcast",instance="a",kpi="up"}', values: 0.75x365 }
      - { series: 'gafcast_fleet_relative_error{job="gafcast",instance="a",kpi="up"}', values: 1.2x365 }
      - { series: 'gafcast_fleet_scored_series{job="gafcast",instance="a",kpi="down"}', values: 100x365 }
      - { series: 'gafcast_fleet_coverage_ratio{job="gafcast",instance="a",kpi="down"}', values: 0.9x365 }
      - { series: 'gafcast_fleet_relative_error{job="gafcast",instance="a",kpi="down"}', values: 0.9x365 }
      - { series: 'gafcast_fleet_scored_series{job="gafcast",instance="b",kpi="down"}', values: 1x365 }
      - { series: 'gafcast_fleet_coverage_ratio{job="gafcast",instance="b",kpi="down"}', values: 0.2x365 }
      - { series: 'gafcast_fleet_relative_error{job="gafcast",instance="b",kpi="down"}', values: 3x365 }
      - { series: 'gafcast_fleet_scored_series{job="gafcast",instance="a",kpi="drops"}', values: 100x365 }
      - { series: 'gafcast_fleet_coverage_ratio{job="gafcast",instance="a",kpi="drops"}', values: 0.99x365 }
      - { series: 'gafcast_fleet_scored_series{job="gafcast-wide",instance="w",kpi="up"}', values: 100x365 }
      - { series: 'gafcast_fleet_coverage_ratio{job="gafcast-wide",instance="w",kpi="up"}', values: 0.99x365 }
    alert_rule_test:
      - { alertname: GafcastCoverageOff, eval_time: 5h }
      - alertname: GafcastCoverageOff
        eval_time: 6h
        exp_alerts:
          - exp_labels: { job: gafcast, kpi: up, severity: warning }
            exp_annotations:
              summary: The 90% intervals hold 75% of the samples of up
              runbook: docs/runbooks.md#gafcastcoverageoff
          - exp_labels: { job: gafcast-wide, severity: warning }
            exp_annotations:
              summary: The 90% intervals hold 99% of the samples
              runbook: docs/runbooks.md#gafcastcoverageoff
      - { alertname: GafcastLosingToBaseline, eval_time: 5h }
      - alertname: GafcastLosingToBaseline
        eval_time: 6h
        exp_alerts:
          - exp_labels: { job: gafcast, kpi: up, severity: warning }
            exp_annotations:
              summary: The error in up is 1.20 times that of repeating the last value
              runbook: docs/runbooks.md#gafcastlosingtobaseline

  - name: One daemon down is a ticket, and the last one a page
    interval: 1m
    input_series:
      - { series: 'up{job="gafcast",instance="a"}', values: 0x40 }
      - { series: 'up{job="gafcast",instance="b"}', values: 1x19 0x20 }
      - { series: 'gafcast_ready{job="gafcast",instance="b"}', values: 0x19 stale }
    alert_rule_test:
      - alertname: GafcastInstanceUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: gafcast, instance: a, severity: warning }
            exp_annotations:
              summary: a is down or not ready
              runbook: docs/runbooks.md#gafcastinstanceunhealthy
          - exp_labels: { job: gafcast, instance: b, severity: warning }
            exp_annotations:
              summary: b is down or not ready
              runbook: docs/runbooks.md#gafcastinstanceunhealthy
      - { alertname: GafcastDown, eval_time: 24m }
      - alertname: GafcastDown
        eval_time: 25m
        exp_alerts: &down
          - exp_labels: { job: gafcast, severity: critical }
            exp_annotations: &nobody
              summary: No gafcast daemon answers, so no station is being watched
              runbook: docs/runbooks.md#gafcastdown
      - { alertname: GafcastInstanceUnhealthy, eval_time: 25m }

  - name: A job that leaves service discovery is down, though another is up
    interval: 1m
    input_series:
      - { series: 'up{job="gafcast",instance="a"}', values: 1x4 stale }
      - { series: 'up{job="gafcast-other",instance="o"}', values: 1x20 }
    alert_rule_test:
      - { alertname: GafcastDown, eval_time: 11m, exp_alerts: *down }

  - name: Rules without any scrape job say so
    interval: 1m
    input_series:
      - { series: 'up{job="node"}', values: 1x10 }
    alert_rule_test:
      - alertname: GafcastDown
        eval_time: 5m
        exp_alerts:
          - { exp_labels: { severity: critical }, exp_annotations: *nobody }

  - name: Lag that stays is a ticket; bursts that drain are not
    interval: 1m
    input_series:
      - { series: 'gafcast_consumer_lag_records{job="gafcast",partition="0"}', values: 20000x20 }
      - { series: 'gafcast_consumer_lag_records{job="gafcast",partition="1"}', values: 5000x20 }
      - series: 'gafcast_consumer_lag_records{job="gafcast-bursts",partition="0"}'
        values: 90000 40000 0 90000 40000 0 90000 40000 0 90000 40000 0 90000 40000 0 90000 40000
    alert_rule_test:
      - { alertname: GafcastLag, eval_time: 14m }
      - alertname: GafcastLag
        eval_time: 16m
        exp_alerts:
          - exp_labels: { job: gafcast, severity: warning }
            exp_annotations:
              summary: gafcast is 25k records behind, so its alerts come late
              runbook: docs/runbooks.md#gafcastlag

  - name: Blocked output and a refused reload
    interval: 1m
    input_series:
      - { series: 'gafcast_paused{job="gafcast",instance="a"}', values: 1x12 }
      - { series: 'gafcast_paused{job="gafcast",instance="b"}', values: 1x4 0 1x7 }
      - { series: 'gafcast_last_reload_successful{job="gafcast",instance="a"}', values: 0x12 }
      - { series: 'gafcast_last_reload_successful{job="gafcast",instance="b"}', values: 1x12 }
    alert_rule_test:
      - alertname: GafcastOutputBlocked
        eval_time: 11m
        exp_alerts:
          - exp_labels: { job: gafcast, instance: a, severity: critical }
            exp_annotations:
              summary: a cannot write to Kafka, and has stopped reading
              runbook: docs/runbooks.md#gafcastoutputblocked
      - alertname: GafcastReloadRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: gafcast, instance: a, severity: warning }
            exp_annotations:
              summary: a refused a changed file, and runs with the old one
              runbook: docs/runbooks.md#gafcastreloadrefused

  - name: Snapshots that are old or failing are a ticket, but not an idle partition's, nor one failure
    interval: 1m
    input_series:
      - { series: 'gafcast_last_snapshot_timestamp_seconds{job="gafcast",instance="old",partition="0"}', values: -7200x40 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast",instance="old",partition="0"}', values: 0+60x40 }
      - { series: 'gafcast_last_snapshot_timestamp_seconds{job="gafcast",instance="idle",partition="1"}', values: -7200x40 }
      - { series: 'gafcast_last_sample_timestamp_seconds{job="gafcast",instance="idle",partition="1"}', values: -7200x40 }
      - { series: 'gafcast_snapshot_failures_total{job="gafcast",instance="full"}', values: 0 1x14 2x14 3x14 }
      - { series: 'gafcast_snapshot_failures_total{job="gafcast",instance="once"}', values: 0 1x40 }
    alert_rule_test:
      - alertname: GafcastSnapshotsFailing
        eval_time: 32m
        exp_alerts:
          - exp_labels: { job: gafcast, instance: old, severity: warning }
            exp_annotations:
              summary: old is not saving its state
              runbook: docs/runbooks.md#gafcastsnapshotsfailing
          - exp_labels: { job: gafcast, instance: full, severity: warning }
            exp_annotations:
              summary: full is not saving its state
              runbook: docs/runbooks.md#gafcastsnapshotsfailing

  - name: A loss is told for an hour, even if it came before the first scrape
    interval: 1m
    input_series:
      - { series: 'process_start_time_seconds{job="gafcast",instance="a"}', values: 0x80 }
      - { series: 'gafcast_lost_records_total{job="gafcast",instance="a",partition="0"}', values: 500x80 }
      - { series: 'gafcast_discontinuities_total{job="gafcast",instance="a",partition="0"}', values: 1x80 }
      - { series: 'gafcast_discontinuities_total{job="gafcast",instance="a",partition="1"}', values: 0x69 1x10 }
    alert_rule_test:
      - alertname: GafcastDataLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: gafcast, instance: a, partition: "0", severity: warning }
            exp_annotations:
              summary: Partition 0 lost records or its snapshot
              runbook: docs/runbooks.md#gafcastdatalost
      - alertname: GafcastDataLost
        eval_time: 72m
        exp_alerts:
          - exp_labels: { job: gafcast, instance: a, partition: "1", severity: warning }
            exp_annotations:
              summary: Partition 1 lost records or its snapshot
              runbook: docs/runbooks.md#gafcastdatalost
