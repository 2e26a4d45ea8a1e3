groups:
  - name: lahar
    rules:
      - alert: LaharHasNoLeader
        expr: absent(lahar_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so no job starts or restarts. Running pods are not affected.
      - alert: LaharWebhooksAreDown
        expr: absent(lahar_certificate_expiry_timestamp_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No webhook replica serves, so new jobs are refused. Their /readyz says why.
      - alert: LaharCertificateExpires
        expr: lahar_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.secret }} expires within a week and has not been renewed.
      - alert: LaharAdmissionFails
        expr: sum(rate(lahar_admission_seconds_count{result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhooks cannot reach the API server, and ask clients to try again.
      - alert: LaharConfigurationIsRefused
        expr: lahar_configuration_valid == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.name }} configuration is wrong. The last good one holds, but no new process can start.
      - alert: LaharWritesFail
        expr: sum(rate(lahar_writes_total{code=~"0|401|429|5.."}[5m])) / sum(rate(lahar_writes_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the writes to the API server fail.
      - alert: LaharHasInternalErrors
        expr: sum by (part) (rate(lahar_internal_errors_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The part {{ $labels.part }} met an unexpected error. The log has its traceback.
      - alert: LaharSetsObjectsAside
        expr: lahar_objects_set_aside > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some {{ $labels.resource }} are malformed and left alone. Each has an event with the reason Malformed.
      - alert: LaharJobWaitsLong
        expr: lahar_longest_wait_seconds > 86400
        labels: {severity: info}
        annotations:
          summary: A job in queue {{ $labels.queue_name }} has waited for more than a day. Its PodGroup says why.
