case_types:
  Job:
    stages:
      - name: Work
        steps:
          - call: {action: =data.action, input: =data.input, into: data.output}
  Task:
    index: {customer: =data.customer}
    schema: {type: object, properties: {pillows: {type: integer}}}
    stages:
      - name: Work
        steps:
          - assignment: {workbasket: desk, actions: [finish]}
  Parcel:
    stages:
      - name: Transit
        steps:
          - wait: {signal: arrived, key: =data.reference, into: data.arrival}
actions:
  echo: {queue: quick}
  fail: {queue: quick}
  spoil: {queue: quick}
  hold: {queue: quick, timeout: 3s}
  poll: {queue: quick, timeout: 3s}
  manual: {}
queues:
  quick: {initial_delay: 10ms, max_attempts: 10}
