scenario: an action with no url is mocked, retried and counted like any other
app:
  actions: {score: {}}
  case_types: {T: {stages: [{name: S, steps: [{call: {action: score, into: data.score}}]}]}}
steps:
  - mock: {score: [503, {risk: 0.2}]}
  - create: {type: T, id: T}
  - why: {T: call}
  - advance: 2m
  - calls: {score: {count: 2, keys: 1}}
  - expect: {T: {status: Resolved-Completed, data: {score: {risk: 0.2}}}}
---
scenario: groups take turns
app:
  actions: {file: {queue: q}}
  queues: {q: {rate: 1/m}}
  case_types: {T: {stages: [{name: S, steps: [{call: {action: file, group: =data.merchant, input: =case.id}}]}]}}
steps:
  - pause: q
  - create: {type: T, id: a1, data: {merchant: a}}
  - create: {type: T, id: a2, data: {merchant: a}}
  - create: {type: T, id: a3, data: {merchant: a}}
  - create: {type: T, id: b1, data: {merchant: b}}
  - create: {type: T, id: b2, data: {merchant: b}}
  - create: {type: T, id: none, data: {merchant: null}}
  - resume: q
  - advance: 5m
  - calls: {file: {inputs: [a1, b1, none, a2, b2, a3]}}
---
scenario: higher priority goes first, by default the case's urgency, and then the oldest
app:
  actions: {file: {queue: q}}
  queues: {q: {concurrency: 1}}
  case_types:
    Calm: {urgency: 10, stages: [{name: S, steps: [{call: {action: file, input: =case.id}}]}]}
    Urgent: {urgency: 60, stages: [{name: S, steps: [{call: {action: file, input: =case.id}}]}]}
    Ranked: {urgency: 90, stages: [{name: S, steps: [{call: {action: file, input: =case.id, priority: =data.rank}}]}]}
steps:
  - pause: q
  - create: {type: Ranked, id: last, data: {rank: 0}}
  - create: {type: Calm, id: older}
  - create: {type: Calm, id: newer}
  - create: {type: Ranked, id: second, data: {rank: 59}}
  - create: {type: Urgent, id: first}
  - resume: q
  - calls: {file: {inputs: [first, second, older, newer, last]}}
---
scenario: each group has a rate of its own, across the queue's actions
app:
  actions: {file: {queue: q}, check: {queue: q}}
  queues: {q: {per_group: {rate: 1/h}}}
  case_types:
    T:
      stages:
        - name: S
          steps:
            - call: {action: file, group: =data.merchant, input: =case.id}
            - call: {action: check, group: =data.merchant, input: =case.id}
steps:
  - create: {type: T, id: a, data: {merchant: 7}}
  - advance: 30m
  - create: {type: T, id: b, data: {merchant: 8}}
  - calls: {file: {inputs: [a, b]}, check: 0}
  - why: {a: queue}
  - advance: 29m
  - calls: {check: 0}
  - advance: 1m
  - calls: {check: {inputs: [a]}}
  - advance: 30m
  - calls: {check: {inputs: [a, b]}}
---
scenario: a call that waits for its next attempt does not hold back a group that runs one at a time
app:
  actions: {file: {queue: q}}
  queues: {q: {per_group: {concurrency: 1}}}
  case_types: {T: {stages: [{name: S, steps: [{call: {action: file, group: all, input: =case.id}}]}]}}
steps:
  - mock: {file: [503, {}]}
  - pause: q
  - create: {type: T, id: a}
  - create: {type: T, id: b}
  - create: {type: T, id: c}
  - resume: q
  - calls: {file: {inputs: [a, b, c]}}
  - advance: 2m
  - calls: {file: {inputs: [a, b, c, a]}}
