# Scales workers on the jobs and calls in Redis. RabbitMQ's own depth would mislead, as a message holds one job or
# hundreds, and no call passes through it.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: casework-worker
spec:
  scaleTargetRef: {name: casework-worker}
  # With none, a timer would wait for a pod to start.
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Jobs for each worker.
        threshold: "500"
        # No answer means that the API or Redis is down, not that there is no work.
        ignoreNullValues: "false"
        # Every API reports the same figures, hence `max`. The demand leaves out what more workers would not help: work
        # that a pause, a rate, a breaker or a group's limit holds back, and the calls that your own workers pull. To
        # scale those workers, use max(casework_action_demand{action="NAME"}).
        query: sum(max by (queue) (casework_queue_demand))
