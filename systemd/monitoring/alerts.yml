groups:
  - name: labeltide
    rules:
      - alert: LabeltideSurge
        expr: increase(labeltide_events_total{event="surge"}[10m]) > 0
        labels: {severity: info}
        annotations: {summary: "A label has surged in {{ $labels.feed }}. The dashboard's events say which."}
      - alert: LabeltideSilentFeed
        # Only a feed that had texts in the day before is expected to have more.
        expr: |
          sum without (label, outcome) (increase(labeltide_records_total[30m])) == 0
          and sum without (label, outcome) (increase(labeltide_records_total[1d])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.feed }} has labelled nothing for 30 minutes."}
      - alert: LabeltideDeadLetters
        expr: |
          sum without (label, outcome) (increase(labeltide_records_total{outcome="dead"}[10m]))
          + sum without (outcome) (increase(labeltide_true_labels_total{outcome="dead"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.feed }} gets records that it cannot use. Its dead subject has the causes."}
      - alert: LabeltideStalled
        expr: labeltide_stalled_seconds > 120
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.loop }} loop of {{ $labels.feed }} has work, and makes no progress."}
      - alert: LabeltideInTrouble
        expr: labeltide_problems > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.feed }} cannot serve, learn or checkpoint. /readyz says why."}
      - alert: LabeltideFeedWithoutConfig
        expr: labeltide_unconfigured_waiting_messages > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Input waits for {{ $labels.feed }}, which the config does not name. See `labeltide feeds`."}
      - alert: LabeltideFellBackToCPU
        # A box that never had a driver is no cause for alarm.
        expr: |
          labeltide_cpu_fallback_info{reason="gpu_unusable"}
          or labeltide_cpu_fallback_info and ignoring (reason, device) last_over_time(labeltide_device_info{device=~"cuda.*"}[7d])
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.feed }} runs on the CPU. `labeltide doctor` says why."}
      - alert: LabeltideDiskLow
        expr: labeltide_state_disk_free_bytes < 2 * 2^30 or labeltide_state_disk_free_bytes / labeltide_state_disk_size_bytes < 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The disk of labeltide's state folder is nearly full."}
      - alert: LabeltideReloadFailed
        expr: increase(labeltide_reload_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "labeltide did not take its new config, and runs on with the old one."}
