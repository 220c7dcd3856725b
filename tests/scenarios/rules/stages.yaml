scenario: ids come from the prefix, the caller, or the next unused number among siblings
app:
  case_types:
    Loan: {prefix: L, stages: [{name: S, steps: [{create_case: {type: Part, key: "2"}}, {create_case: {type: Part, for_each: [a, b]}}], then: wait}]}
    Part: {stages: [{name: S, then: wait}]}
steps:
  - create: {type: Loan}
  - create: {type: Part}
  - {create: {type: Part, id: a.b}, refused: 422}
  - expect: {L-1: {status: New, urgency: 10}, Part-1: {}, L-1.1: {}, L-1.2: {}, L-1.3: {}, L-1.4: null}
---
scenario: ordinary progress passes over a skipped stage, and a change by name does not
app:
  case_types:
    T: {stages: [{name: A, then: wait}, {name: B, skip_when: true, status: InB, then: wait}, {name: C, then: wait}]}
steps:
  - create: {type: T, id: T}
  - change-stage: {case: T, stage: next}
  - expect: {T: {stage: C, status: New}}
  - change-stage: {case: T, stage: B}
  - expect: {T: {stage: B, status: InB}}
  - {change-stage: {case: T, stage: Nowhere}, refused: 422, says: Nowhere}
---
scenario: a flow starts when the one before it ends or is skipped
app:
  case_types:
    T:
      stages:
        - name: S
          flows:
            - {when: false, steps: [{id: skipped, assignment: {}}]}
            - {steps: [{id: a, assignment: {}}]}
            - {parallel: true, steps: [{id: b, assignment: {}}]}
            - {when: =data.more, steps: [{id: after-b, assignment: {}}]}
steps:
  - create: {type: T, id: T}
  - expect: {T: {open: [a, b]}}
  - perform: {case: T, assignment: b, action: submit, data: {more: true}}
  - expect: {T: {open: [a, after-b]}}
---
scenario: an alternate stage waits, then can resolve, and a resolved case keeps its stage
app:
  case_types:
    T:
      stages: [{name: A, then: wait}]
      alternate_stages: [{name: Hold, steps: [{status: Held}]}, {name: Reject, then: {resolve: Resolved-Rejected}}]
steps:
  - create: {type: T, id: T}
  - change-stage: {case: T, stage: Hold}
  - why: {T: stage}
  - change-stage: {case: T, stage: Reject}
  - expect: {T: {status: Resolved-Rejected, stage: Reject}}
---
scenario: return goes back to the primary stage across two alternate ones, and starts it afresh
app:
  case_types:
    T:
      stages: [{name: A}, {name: B, steps: [{set: {data.n: =data.n + 1}}], then: wait}]
      alternate_stages: [{name: X, steps: [{change_stage: Y}]}, {name: Y, steps: [{change_stage: return}]}]
steps:
  - create: {type: T, id: T, data: {n: 0}}
  - change-stage: {case: T, stage: X}
  - expect: {T: {stage: B, data: {n: 2}}}
---
scenario: only resolving sets a resolved status
app:
  case_types: {T: {stages: [{name: S, steps: [{id: s, status: =data.status}], then: wait}]}}
steps:
  - create: {type: T, id: T, data: {status: Resolved-Sneakily}}
  - {set-status: {case: T, status: Resolved}, refused: 422}
  - {resolve: {case: T, status: Closed}, refused: 422}
  - expect: {T: {status: New, broken: [{step: s}]}}
  - set-status: {case: T, status: Resolvedish}
  - expect: {T: {resolved_at: null}}
---
scenario: the schema is checked on every change from outside
app:
  actions: {a: {url: "http://127.0.0.1:9/"}}
  case_types:
    T:
      schema: {type: object, properties: {n: {type: integer}}}
      stages: [{name: S, steps: [{id: t, assignment: {}}, {id: c, call: {action: a, into: data.n}}, {wait: {signal: s}}]}]
steps:
  - {create: {type: T, id: Bad, data: {n: x}}, refused: 422}
  - create: {type: T, id: T, data: {n: 1}}
  - {update: {case: T, data: {n: x}}, refused: 422}
  - {signal: {case: T, signal: s, data: {n: x}}, refused: 422}
  - {perform: {case: T, assignment: t, action: submit, data: {n: x}}, refused: 422}
  - perform: {case: T, assignment: t, action: submit}
  - expect: {Bad: null, T: {data: {n: 1}, broken: [{step: c}]}}
---
scenario: the result is worked out however the case is resolved
app:
  case_types: {T: {result: =data.n * 2, stages: [{name: S, then: wait}]}}
steps:
  - create: {type: T, id: T}
  - create: {type: T, parent: T, data: {n: 4}}
  - resolve: {case: T, status: Resolved, children: cascade}
  - expect: {T: {result: null, broken: []}, T.1: {result: 8}}
---
scenario: an index follows steps, and leaves out what cannot be worked out
app:
  case_types:
    T: {index: {code: =data.code}, stages: [{name: S, steps: [{wait: {timer: 1h}}, {set: {data.code: x}}], then: wait}]}
steps:
  - create: {type: T, id: T, data: {code: true}}
  - find: {index.code=true: [T]}
  - advance: 1h
  - find: {index.code=true: [], index.code=x: [T]}
  - update: {case: T, data: {code: null}}
  - find: {index.code=x: []}
---
scenario: a broken status call holds back the next until it is skipped
app:
  actions: {feed: {url: "http://127.0.0.1:9/"}}
  case_types: {T: {on_status: feed, stages: [{name: S, then: wait}]}}
steps:
  - mock: {feed: [400, {}]}
  - create: {type: T, id: T}
  - {set-status: {case: T, status: One}, as: ana}
  - advance: 1h
  - {set-status: {case: T, status: Two}, as: ben}
  - calls: {feed: 1}
  - skip: {case: T}
  - calls: {feed: {inputs: [{from: New, to: One, actor: ana}, {from: One, to: Two, actor: ben, at: 2027-01-04T10:00:00Z}]}}
---
scenario: a family is at most sixteen deep
app:
  case_types: {T: {stages: [{name: S, steps: [{id: more, create_case: {type: T}}], then: wait}]}}
steps:
  - create: {type: T, id: T}
  - expect: {T.1.1.1.1.1.1.1.1.1.1.1.1.1.1.1: {children: {total: 0}, broken: [{step: more}]}}
---
scenario: a resolved family that has been retained long enough still opens and satisfies dependencies
app:
  case_types: {T: {retain: =data.keep, stages: [{name: S}]}}
steps:
  - create: {type: T, id: Old, data: {keep: 1d}}
  - advance: 2d
  - create: {type: T, id: Next, depends_on: [Old]}
  - expect: {Old: {status: Resolved-Completed}, Next: {status: Resolved-Completed}}
---
scenario: the next stage's expressions see the urgency of the case's SLA, but not of the stage that is ending
app:
  slas: {whole: {urgency: 5}, part: {urgency: 20}}
  case_types:
    T:
      sla: whole
      stages:
        - {name: A, sla: part, flows: [{sla: part, steps: [{change_stage: next}]}]}
        - {name: B, skip_when: =case.urgency != 15, status: ="At-" + string(case.urgency), then: wait}
steps:
  - create: {type: T, id: T}
  - expect: {T: {stage: B, status: At-15}}
---
scenario: a stage's expression that is skipped counts as not written, even if it would work by now
app:
  case_types:
    Skips: {stages: [{name: A, skip_when: true}, {name: B, skip_when: =data.x == 'Resolved-X', then: wait}]}
    Sets: {stages: [{name: A, status: =data.y, then: wait}]}
    Ends: {stages: [{name: A, steps: [{create_case: {type: Part}}], then: {resolve: {status: =data.x, children: cascade}}}]}
    Part: {stages: [{name: A, then: wait}]}
steps:
  - create: [{type: Skips, id: A}, {type: Sets, id: B}, {type: Ends, id: C}]
  - update: {case: A, data: {x: Resolved-X}}
  - update: {case: B, data: {y: Open}}
  - update: {case: C, data: {x: Resolved-X}}
  - skip: {case: A}
  - skip: {case: B}
  - skip: {case: C}
  - expect: {A: {stage: B}, B: {stage: A, status: New}, C: {status: Resolved-Completed}, C.1: {status: Resolved-Withdrawn}}
