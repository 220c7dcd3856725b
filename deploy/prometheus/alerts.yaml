# Each alert has a runbook under its name in docs/runbooks.md. Every API reports the fleet's gauges, hence `max`.
# Grouping by `namespace` keeps fleets apart if their targets have that label, and changes nothing if not.
groups:
  - name: casework-fleet
    rules:
      - alert: CaseworkNotReporting
        expr: absent(casework_members)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No API reports on the fleet"}
      - alert: CaseworkRoleMissing
        expr: max by (namespace, role) (casework_members) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.role }} is alive"}
      - alert: CaseworkProcessUnready
        expr: casework_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not ready"}
      - alert: CaseworkStoreDown
        expr: max by (namespace) (casework_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No process can reach all of Redis"}
      - alert: CaseworkBrokerDown
        expr: max by (namespace) (casework_broker_up) == 0 and max by (namespace) (casework_store_up) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No process can publish to RabbitMQ"}
      - alert: CaseworkStoreNearlyFull
        expr: max by (namespace) (casework_store_fullness_ratio) and max by (namespace) (casework_store_memory_level) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Redis is at {{ $value | humanizePercentage }} of maxmemory, and will soon refuse new cases"}
      - alert: CaseworkStoreUnsafe
        expr: max by (namespace) (casework_store_risks) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Redis could lose acknowledged data"}
      - alert: CaseworkDatabaseBehind
        expr: max by (namespace) (casework_database_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The database is {{ $value | humanizeDuration }} behind"}
      - alert: CaseworkApiErrors
        expr: >-
          sum by (namespace) (rate(casework_http_requests_total{status=~"5.."}[5m]))
          / sum by (namespace) (rate(casework_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of API requests fail"}

  - name: casework-work
    rules:
      - alert: CaseworkQueueBehind
        expr: >-
          max by (namespace, queue) (
            casework_queue_oldest_due_seconds
            unless casework_queue_paused + casework_queue_rate_limited + casework_queue_open_breakers > 0
            unless casework_queue_group_limited == 1
          ) > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A job on {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"}
      - alert: CaseworkActionUnserved
        expr: max by (namespace, action) (casework_action_unserved) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Calls of {{ $labels.action }} wait, and no worker asks for them"}
      - alert: CaseworkQueuePaused
        expr: max by (namespace, queue) (casework_queue_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} has been paused for over an hour"}
      - alert: CaseworkTimersLate
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(casework_lateness_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One timer in a hundred fires over 5 seconds late"}
      - alert: CaseworkActionFailing
        expr: >-
          sum by (namespace, action) (rate(casework_calls_total{outcome!="success"}[5m]))
          / sum by (namespace, action) (rate(casework_calls_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the attempts of {{ $labels.action }} fail"}
      - alert: CaseworkBreakerOpen
        expr: max by (namespace, queue) (casework_queue_open_breakers) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A breaker holds calls on {{ $labels.queue }}"}
      - alert: CaseworkBrokenItems
        expr: max by (namespace, queue) (casework_queue_jobs{state="broken"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} has {{ $value }} broken items"}
      - alert: CaseworkWorkKeepsGettingLost
        expr: sum by (namespace, cause) (rate(casework_jobs_recovered_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Jobs keep being recovered: {{ $labels.cause }}"}
