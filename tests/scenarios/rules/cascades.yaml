scenario: a cascade releases no dependency, at any depth
app:
  actions: {ship: {url: "http://127.0.0.1:9/"}}
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    Ship: {stages: [{name: S, steps: [{call: {action: ship, wait: false}}]}]}
steps:
  - create:
      - {type: Part, id: O}
      - {type: Part, parent: O, key: a}
      - {type: Ship, parent: O, key: b, depends_on: [O]}
      - {type: Part, parent: O, key: c}
      - {type: Part, parent: O.c, key: d}
      - {type: Ship, parent: O.c.d, key: e, depends_on: [O.a]}
      - {type: Part, id: Outside, depends_on: [O.c.d.e]}
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - calls: {ship: 0}
  - expect: {O.b: {status: Resolved-Withdrawn}, O.c.d.e: {status: Resolved-Withdrawn}, Outside: {stage: S}}
---
scenario: a cascade ends no wait for other cases
app:
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    Waiter: {stages: [{name: S, steps: [{wait: {cases: {type: Part, scope: top, match: any}}}, {create_case: {type: Part}}]}]}
steps:
  - create: [{type: Part, id: O}, {type: Part, parent: O, key: 1}, {type: Part, parent: O.1, key: 1}, {type: Waiter, parent: O.1.1}]
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - expect: {O.1.1.1: {status: Resolved-Withdrawn, children: {total: 0}}}
---
scenario: a lock puts off only its own case's withdrawal, and its holder can only unlock
app:
  actions: {ship: {url: "http://127.0.0.1:9/"}}
  case_types:
    Part: {stages: [{name: S, steps: [{id: t, assignment: {workbasket: w}}, {call: ship}]}]}
    Ship: {stages: [{name: S, steps: [{wait: {timer: 1m}}, {call: ship}]}]}
    Tied: {lock_parent: true, stages: [{name: S, steps: [{wait: {timer: 1m}}, {call: ship}]}]}
steps:
  - create: [{type: Part, id: O}, {type: Part, parent: O, key: 1}, {type: Ship, parent: O.1, key: 1}]
  - create: [{type: Tied, parent: O.1, key: 2}, {type: Ship, parent: O.1.2}]
  - {lock: {case: O.1}, as: ana}
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - expect: {O.1: {status: New}, O.1.1: {status: Resolved-Withdrawn}, O.1.2: {status: New}, O.1.2.1: {status: Resolved-Withdrawn}}
  - {perform: {case: O.1, assignment: t, action: submit}, as: ana, refused: 409, says: cascade}
  - {create: {type: Ship, parent: O.1}, as: ana, refused: 409}
  - {lock: {case: O.1}, as: ana, refused: 409}
  - advance: 30m
  - expect: {O.1: {status: Resolved-Withdrawn}, O.1.2: {status: Resolved-Withdrawn}}
  - calls: {ship: 0}
---
scenario: while a cascade waits on a paused queue, descendants take no timer, signal, verb or child
app:
  actions: {ship: {url: "http://127.0.0.1:9/"}}
  case_types:
    Part: {stages: [{name: S, steps: [{id: t, assignment: {}}, {call: ship}]}]}
    Timed: {stages: [{name: S, steps: [{wait: {timer: 1m}}, {call: ship}]}]}
    Told: {stages: [{name: S, steps: [{wait: {signal: go}}, {call: ship}]}]}
steps:
  - create: [{type: Part, id: O}, {type: Part, parent: O, key: 1}, {type: Timed, parent: O.1}, {type: Told, parent: O.1}]
  - pause: flow-dependencies
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - {signal: {case: O.1.2, signal: go}, refused: 409}
  - {change-stage: {case: O.1, stage: S}, refused: 409}
  - {create: {type: Timed, parent: O.1}, refused: 409}
  - advance: 1h
  - resume: flow-dependencies
  - calls: {ship: 0}
  - expect: {O.1: {status: Resolved-Withdrawn}, O.1.1: {status: Resolved-Withdrawn}, O.1.2: {status: Resolved-Withdrawn}}
---
scenario: a cascade stops queued calls and their retries, behind a lock and in resolved descendants too
app:
  queues: {slow: {}}
  actions: {ship: {url: "http://127.0.0.1:9/", queue: slow}, flaky: {url: "http://127.0.0.1:9/"}, wrong: {url: "http://127.0.0.1:9/"}}
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    Waits: {stages: [{name: S, steps: [{call: =data.action}]}]}
    Leaves: {stages: [{name: S, steps: [{call: {action: =data.action, wait: false}}]}]}
steps:
  - pause: slow
  - mock: {flaky: [503], wrong: [400]}
  - create:
      - {type: Part, id: O}
      - {type: Waits, parent: O, data: {action: ship}}
      - {type: Leaves, parent: O, data: {action: ship}}
      - {type: Leaves, parent: O, data: {action: flaky}}
      - {type: Leaves, parent: O, data: {action: wrong}}
  - {lock: {case: O.1}, as: ana}
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - resume: slow
  - advance: 1h
  - calls: {ship: 0, flaky: 1, wrong: 1}
  - expect: {O.1: {status: Resolved-Withdrawn}, O.2: {status: Resolved-Completed}, O.3: {broken: []}, O.4: {broken: []}}
---
scenario: on_status still tells every change of a withdrawn descendant
app:
  queues: {slow: {}}
  actions: {tell: {url: "http://127.0.0.1:9/", queue: slow}}
  case_types:
    Top: {stages: [{name: S, then: wait}]}
    Part: {on_status: tell, stages: [{name: S, status: Open, then: wait}]}
steps:
  - pause: slow
  - create: [{type: Top, id: O}, {type: Part, parent: O}]
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - resume: slow
  - calls: {tell: {inputs: [{to: Open}, {to: Resolved-Withdrawn}]}}
---
scenario: a cascade cancels the spin-offs of descendants and lets no flow start in them, but leaves the case's own
app:
  flows:
    late: [{wait: {timer: 1m}}, {set: {data.ran: true}}]
    visit: [{wait: {timer: 1m}}, {subflow: {flow: late, in_case: O.1, spin_off: true}}, {set: {data.visited: true}}]
  case_types:
    Top: {stages: [{name: S, steps: [{subflow: {flow: visit, spin_off: true}}], then: wait}]}
    Done: {stages: [{name: S, steps: [{subflow: {flow: late, spin_off: true}}]}]}
    Guest: {stages: [{name: S, steps: [{subflow: {flow: late, in_case: O}}]}]}
steps:
  - create: {type: Top, id: O}
  - create: [{type: Done, parent: O}, {type: Guest, parent: O}]
  - {lock: {case: O.2}, as: ana}
  - resolve: {case: O, status: Resolved-Cancelled, children: cascade}
  - advance: 1h
  - expect: {O: {data: {visited: true, ran: null}}, O.1: {status: Resolved-Completed, data: {ran: null}}}
---
scenario: children that a cascade overtakes never start, however many commits they take
app:
  case_types:
    Top: {stages: [{name: S, steps: [{create_case: {type: Part, for_each: =lists.range(2100)}}, {resolve: {children: cascade}}]}]}
    Part: {stages: [{name: S}]}
steps:
  - create: [{type: Top, id: O}, {type: Part, parent: O, key: a}, {type: Part, parent: O.a, key: b}]
  - expect: {O: {children: {total: 2101, open: 0}}, O.2100: {status: Resolved-Withdrawn}, O.a.b: {status: Resolved-Withdrawn}}
  - find: {status=Resolved-Completed: [O]}
---
scenario: the first cascade gives the status, and none stops what is reopened or created after it
app:
  actions: {ship: {url: "http://127.0.0.1:9/"}}
  case_types: {T: {stages: [{name: S, steps: [{call: ship}], then: wait}]}}
steps:
  - create: [{type: T, id: O}, {type: T, parent: O, key: 1}, {type: T, parent: O.1}]
  - pause: flow-dependencies
  - resolve: {case: O.1, status: Resolved, children: cascade, child_status: Resolved-First}
  - resolve: {case: O, status: Resolved, children: cascade, child_status: Resolved-Second}
  - reopen: {case: O}
  - reopen: {case: O.1}
  - create: [{type: T, parent: O}, {type: T, parent: O.1}]
  - resume: flow-dependencies
  - calls: {ship: 7}
  - expect: {O.1: {status: Open}, O.1.1: {status: Resolved-First}, O.1.2: {status: New}, O.2: {status: New}}
  - resolve: {case: O, status: Resolved, children: cascade, child_status: Resolved-Third}
  - expect: {O.1: {status: Resolved-Third}, O.1.2: {status: Resolved-Third}}
  - purge: {case: O}
  - create: {type: T, id: O}
  - create: {type: T, parent: O}
  - advance: 1h
  - calls: {ship: 9}
