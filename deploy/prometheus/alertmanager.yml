# An example. Its receivers send nothing until they are given an integration, such as:
#
#   - name: on-call
#     pagerduty_configs:
#       - routing_key_file: /etc/alertmanager/pagerduty.key
#         links:
#           - text: What happened, and why
#             href: "{{ (index .Alerts 0).Annotations.page }}"
route:
  receiver: tickets
  group_by: [job, alertname]
  group_wait: 5m
  group_interval: 30m
  repeat_interval: 24h
  routes:
    # One page for a station, however many of its KPIs fail. `region` and `site` come from the
    # inventory: group by `site` for one page a site, or match on `region` to reach its own team.
    - matchers: [alertname = GafcastCriticalIncident]
      receiver: on-call
      group_by: [job, station]
      group_wait: 1m # for the station's other KPIs, and for GafcastManyStations
      group_interval: 5m
      repeat_interval: 4h
      routes:
        - matchers: [region = north]
          receiver: on-call-north
    - matchers: [severity = critical]
      receiver: on-call
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h

inhibit_rules:
  # A wide failure is one page, and not one for each station.
  - source_matchers: [alertname = GafcastManyStations]
    target_matchers: ['alertname =~ "GafcastCriticalIncident|GafcastStationSilent"']
    equal: [job]
  # A blocked output stops the reading, which is the cause of these.
  - source_matchers: [alertname = GafcastOutputBlocked]
    target_matchers: ['alertname =~ "GafcastFeedStopped|GafcastPartitionStopped|GafcastLag"']
    equal: [job]

receivers:
  - name: on-call
  - name: on-call-north
  - name: tickets
