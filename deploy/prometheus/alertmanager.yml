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
    # One page for a problem. `region` and `site` come from the inventory, where all of its
    # stations share them: match on one to reach its own team.
    - matchers: [alertname = GafcastProblem, severity = critical]
      receiver: on-call
      group_by: [job, id]
      group_wait: 30s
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
  # A warning that has become critical is no ticket as well.
  - source_matchers: [alertname = GafcastProblem, severity = critical]
    target_matchers: [alertname = GafcastProblem, severity = warning]
    equal: [job, id]
  # A blocked output stops the reading, which is the cause of these.
  - source_matchers: [alertname = GafcastOutputBlocked]
    target_matchers: ['alertname =~ "GafcastFeedStopped|GafcastPartitionStopped|GafcastLag"']
    equal: [job]

receivers:
  - name: on-call
  - name: on-call-north
  - name: tickets
