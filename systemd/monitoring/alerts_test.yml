rule_files: [alerts.yml]
tests:
  - name: a healthy daemon raises nothing
    interval: 1m
    input_series:
      - {series: 'labeltide_records_total{feed="a",label="x",outcome="labelled"}', values: 0+9x60}
      - {series: 'labeltide_records_total{feed="a",outcome="dead"}', values: 0x60}
      - {series: 'labeltide_records_total{feed="unused",outcome="dead"}', values: 0x60}
      - {series: 'labeltide_true_labels_total{feed="a",outcome="dead"}', values: 0x60}
      - {series: 'labeltide_events_total{feed="a",event="drift"}', values: 0+1x60}
      - {series: 'labeltide_stalled_seconds{feed="a",loop="learning"}', values: 1x60}
      - {series: 'labeltide_problems{feed="a"}', values: 0x58 1 1}
      - {series: 'labeltide_unconfigured_waiting_messages{feed="old"}', values: 0x60}
      - {series: 'labeltide_cpu_fallback_info{feed="a",reason="no_driver"}', values: 1x60}
      - {series: labeltide_state_disk_free_bytes, values: 5e10x60}
      - {series: labeltide_state_disk_size_bytes, values: 1e11x60}
    alert_rule_test:
      - {alertname: LabeltideSurge, eval_time: 1h}
      - {alertname: LabeltideSilentFeed, eval_time: 1h}
      - {alertname: LabeltideDeadLetters, eval_time: 1h}
      - {alertname: LabeltideStalled, eval_time: 1h}
      - {alertname: LabeltideInTrouble, eval_time: 1h}
      - {alertname: LabeltideFeedWithoutConfig, eval_time: 1h}
      - {alertname: LabeltideFellBackToCPU, eval_time: 1h}
      - {alertname: LabeltideDiskLow, eval_time: 1h}
      - {alertname: LabeltideReloadFailed, eval_time: 1h}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'labeltide_records_total{feed="silent",label="x",outcome="labelled"}', values: 0+9x10 90x50}
      - {series: 'labeltide_records_total{feed="a",outcome="dead"}', values: 0+1x60}
      - {series: 'labeltide_true_labels_total{feed="a",outcome="dead"}', values: 0x60}
      - {series: 'labeltide_events_total{feed="a",event="surge"}', values: 0x55 1x5}
      - {series: 'labeltide_stalled_seconds{feed="a",loop="learning"}', values: 0+60x60}
      - {series: 'labeltide_problems{feed="a"}', values: 1x60}
      - {series: 'labeltide_unconfigured_waiting_messages{feed="old"}', values: 2x60}
      - {series: 'labeltide_cpu_fallback_info{feed="a",reason="gpu_unusable"}', values: 1x60}
      - {series: 'labeltide_device_info{feed="lost",device="cuda:0"}', values: 1x10}
      - {series: 'labeltide_cpu_fallback_info{feed="lost",reason="no_driver"}', values: _x11 1x50}
      - {series: labeltide_state_disk_free_bytes, values: 4e9x60}
      - {series: labeltide_state_disk_size_bytes, values: 1e11x60}
      - {series: labeltide_reload_failures_total, values: 0x55 1x5}
    alert_rule_test:
      - alertname: LabeltideSurge
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, feed: a, event: surge}
            exp_annotations: {summary: "A label has surged in a. The dashboard's events say which."}
      - alertname: LabeltideSilentFeed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, feed: silent}
            exp_annotations: {summary: "silent has labelled nothing for 30 minutes."}
      - alertname: LabeltideDeadLetters
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, feed: a}
            exp_annotations: {summary: "a gets records that it cannot use. Its dead subject has the causes."}
      - alertname: LabeltideStalled
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, feed: a, loop: learning}
            exp_annotations: {summary: "The learning loop of a has work, and makes no progress."}
      - alertname: LabeltideInTrouble
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, feed: a}
            exp_annotations: {summary: "a cannot serve, learn or checkpoint. /readyz says why."}
      - alertname: LabeltideFeedWithoutConfig
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, feed: old}
            exp_annotations: {summary: "Input waits for old, which the config does not name. See `labeltide feeds`."}
      - alertname: LabeltideFellBackToCPU
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, feed: a, reason: gpu_unusable}
            exp_annotations: {summary: "a runs on the CPU. `labeltide doctor` says why."}
          - exp_labels: {severity: warning, feed: lost, reason: no_driver}
            exp_annotations: {summary: "lost runs on the CPU. `labeltide doctor` says why."}
      - alertname: LabeltideDiskLow
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The disk of labeltide's state folder is nearly full."}
      - alertname: LabeltideReloadFailed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "labeltide did not take its new config, and runs on with the old one."}
