scenario: a step that cannot run changes nothing, not even the status
app:
  case_types:
    T:
      stages:
        - name: S
          flows:
            - {steps: [{id: a, status: A, set: {data.half.done: true, data.x: =data.gap}}]}
            - {parallel: true, steps: [{id: b, status: B, assignment: {operator: =data.gap}}]}
            - {parallel: true, steps: [{id: c, status: C, wait: {timer: =data.number}}]}
            - {parallel: true, steps: [{id: d, status: D, depend_on: [Nowhere]}]}
            - {parallel: true, steps: [{id: e, status: E, change_stage: =data.number}]}
            - {parallel: true, steps: [{id: f, when: =data.number, status: F}]}
steps:
  - create: {type: T, id: T, data: {number: 3}}
  - expect: {T: {status: New, open: [], data: {half: null}, broken: [{step: a}, {step: b}, {step: c}, {step: d}, {step: e}, {step: f}]}}
---
scenario: other flows and timers go on beside a broken one, and skip goes on after the step
app:
  case_types:
    T:
      stages:
        - name: S
          flows:
            - {steps: [{id: bad, set: {data.x: =data.gap}}, {set: {data.after: true}}]}
            - {parallel: true, steps: [{wait: {timer: 1h}}, {set: {data.timed: true}}]}
steps:
  - create: {type: T, id: T}
  - advance: 1h
  - retry: {case: T}
  - expect: {T: {status: New, data: {timed: true}, broken: [{step: bad}]}}
  - skip: {case: T}
  - expect: {T: {status: Resolved-Completed, data: {after: true, x: null}}}
---
scenario: stages that loop without waiting break, and a loop that waits does not
app:
  loop_limit: 3
  case_types:
    Wild: {stages: [{name: A, steps: [{set: {data.n: =data.n + 1}}]}, {name: B, steps: [{change_stage: A}]}]}
    Calm: {stages: [{name: A, steps: [{id: top, set: {data.n: =data.n + 1}}, {wait: {timer: 1m}}, {goto: top}]}]}
steps:
  - create: [{type: Wild, id: W, data: {n: 0}}, {type: Calm, id: C, data: {n: 0}}]
  - advance: 9m
  - expect: {W: {data: {n: 3}, broken: [{}]}, C: {data: {n: 10}, broken: []}}
---
scenario: running out of a turn's budget is not waiting
app:
  loop_limit: 14000
  case_types: {T: {stages: [{name: S, steps: [{id: top, set: {data.n: =data.n + 1}}, {goto: top}]}]}}
steps:
  - create: {type: T, id: T, data: {n: 0}}
  - expect: {T: {data: {n: 14000}, revision: 1, broken: [{step: top}]}}
---
scenario: subflows nest sixty-four deep
app:
  flows: {down: [{set: {data.n: =data.n + 1}}, {id: again, subflow: down}]}
  case_types: {T: {stages: [{name: S, steps: [{subflow: down}]}]}}
steps:
  - create: {type: T, id: T, data: {n: 0}}
  - expect: {T: {data: {n: 64}, broken: [{step: again}]}}
---
scenario: a stage whose condition cannot be worked out is a broken item too
app:
  case_types: {T: {stages: [{name: A}, {name: B, skip_when: =data.skip, then: wait}, {name: C, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - expect: {T: {stage: A, broken: [{}]}}
  - update: {case: T, data: {skip: true}}
  - retry: {case: T}
  - expect: {T: {stage: C, broken: []}}
---
scenario: a wait that is over on entry is not waiting, and each branch still counts its own
app:
  loop_limit: 3
  flows: {look: [{wait: {cases: {type: Steps, if_none: continue}}}]}
  case_types:
    Steps: {stages: [{name: S, steps: [{id: top, set: {data.n: =data.n + 1}}, {subflow: look}, {wait: {children: resolved}}, {goto: top}]}]}
    Stages: {stages: [{name: S, steps: [{set: {data.n: =data.n + 1}}, {subflow: look}, {change_stage: S}]}]}
    Branches: {stages: [{name: S, steps: [{split_for_each: {over: data.list, flow: look, join: iterate}}]}]}
steps:
  - create: [{type: Steps, id: A, data: {n: 0}}, {type: Stages, id: B, data: {n: 0}}, {type: Branches, id: C, data: {list: [1, 2, 3, 4, 5]}}]
  - expect: {A: {data: {n: 3}, broken: [{step: top}]}, B: {data: {n: 3}, broken: [{}]}, C: {status: Resolved-Completed}}
---
scenario: skipping a wait that broke on a signal's data discards that signal
app:
  case_types:
    T:
      schema: {not: {required: [a, b]}}
      stages: [{name: S, steps: [{id: t, assignment: {}}, {id: first, wait: {signal: s}}, {id: second, wait: {signal: s}}]}]
steps:
  - create: {type: T, id: T}
  - signal: {case: T, signal: s, data: {a: 1}}
  - perform: {case: T, assignment: t, action: submit, data: {b: 1}}
  - expect: {T: {data: {a: null}, broken: [{step: first}]}}
  - skip: {case: T}
  - expect: {T: {open: [second], broken: []}}
---
scenario: an SLA whose repeats keep breaking has at most a hundred broken items
app:
  slas: {s: {deadline: {after: 1m}, passed_deadline: {every: 1m, times: 103, do: [{set: {data.x: =data.gap}}, {set: {data.runs: "=data.runs + 1", data.last: =sla.repeat}}]}}}
  case_types: {T: {sla: s, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T, data: {runs: 0}}
  - advance: 2h
  - skip: {case: T}
  - expect: {T: {data: {runs: 100, last: 103}, broken: []}}
---
scenario: a 409 is final for a first call, and is tried again for the retry of its broken item
app:
  actions: {pay: {url: {env: PAY_URL}}}
  case_types: {T: {stages: [{name: S, steps: [{call: pay}]}]}}
steps:
  - mock: {pay: [409, 409, {}]}
  - create: {type: T, id: T}
  - expect: {T: {broken: [{attempts: 1}]}}
  - retry: {case: T}
  - advance: 1h
  - expect: {T: {status: Resolved-Completed}}
  - calls: {pay: {count: 3, keys: 1}}
