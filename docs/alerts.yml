# Prometheus rules for the /metrics of `heapsift serve`.
groups:
  - name: heapsift
    rules:
      # A cache that is still filling grows too, so allow for your warm-up.
      - alert: HeapsiftLeak
        expr: heapsift_growth_bytes_per_second > 1024
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service_name }} grows by {{ $value | humanize1024 }}B/s"
          description: "On {{ $labels.instance }}, run: heapsift why {{ $labels.pid }}"

      - alert: HeapsiftNearLimit
        expr: heapsift_time_to_limit_seconds < 3600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.service_name }} reaches its memory limit in {{ $value | humanizeDuration }}"
          description: "On {{ $labels.instance }}, run: heapsift why {{ $labels.pid }}"

      - alert: HeapsiftKilled
        expr: >-
          heapsift_killed_last_seen_timestamp_seconds
          unless heapsift_killed_last_seen_timestamp_seconds offset 15m == heapsift_killed_last_seen_timestamp_seconds
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service_name }} was killed or crashed"
          description: "On {{ $labels.instance }}, run: heapsift ps --dead, and then heapsift why PID"
