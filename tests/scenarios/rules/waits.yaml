scenario: after a wait, action is the name of its key
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - wait: {timer: 1m}
            - set: {data.a: =action}
            - wait: {until: "2020-01-01"}
            - set: {data.b: =action}
            - wait: {children: resolved}
            - set: {data.c: =action}
            - wait: {cases: {type: T, if_none: continue}}
            - set: {data.d: =action}
            - wait: {signal: s}
            - set: {data.e: =action}
steps:
  - create: {type: T, id: T}
  - advance: 1m
  - signal: {case: T, signal: s}
  - expect: {T: {data: {a: timer, b: until, c: children, d: cases, e: signal}}}
---
scenario: until is read on entry, and a wait has no primary action
app:
  case_types: {T: {stages: [{name: S, steps: [{id: w, wait: {until: =data.at}}]}]}}
steps:
  - create: {type: T, id: T, data: {at: "2027-01-05T09:00:00"}}
  - update: {case: T, data: {at: "2030-01-01"}}
  - {perform: {case: T, assignment: w, action: submit}, refused: 422}
  - why: {T: timer}
  - advance: 1d
  - expect: {T: {status: Resolved-Completed}}
---
scenario: a wait for children looks at direct children only, and counts a reopened one as open
app:
  case_types:
    P: {stages: [{name: S, steps: [{create_case: {type: C, for_each: [1, 2]}}, {id: w, wait: {children: resolved}}]}]}
    C: {stages: [{name: S, then: wait}]}
steps:
  - create: {type: P, id: P}
  - create: {type: C, parent: P.1}
  - resolve: {case: P.1, status: Resolved}
  - reopen: {case: P.1}
  - resolve: {case: P.2, status: Resolved}
  - expect: {P: {open: [w], children: {open: 1}}}
  - resolve: {case: P.1, status: Resolved}
  - expect: {P: {status: Resolved-Completed}, P.1.1: {status: New}}
---
scenario: signals are taken first in, first out, and merged into the item
app:
  case_types:
    T: {stages: [{name: S, steps: [{wait: {timer: 1h}}, {split_for_each: {over: data.list, steps: [{wait: {signal: s}}]}}, {wait: {signal: other}}]}]}
steps:
  - create: {type: T, id: T, data: {list: [{}, {}, {}, {}]}}
  - signal: {case: T, signal: s, data: {n: 1}}
  - signal: {case: T, signal: other, data: {n: 9}}
  - signal: {case: T, signal: s, data: {n: 2}}
  - advance: 1h
  - signal: {case: T, signal: s, data: {n: 3}}
  - why: {T: signal}
  - expect: {T: {assignments: [{key: 3}], data: {n: null, list: [{n: 1}, {n: 2}, {n: 3}, {n: null}]}}}
---
scenario: a scope holds its own case and all descendants, but never the waiting case
app:
  case_types:
    Order: {stages: [{name: S, then: wait}]}
    Line: {stages: [{name: S, then: wait}]}
    W: {stages: [{name: S, steps: [{id: w, wait: {cases: {type: [Order, W], status: Go, scope: {type: Order}}, into: data.cases}}]}]}
steps:
  - create: {type: Order, id: O}
  - create: {type: Order, parent: O, key: near}
  - create: {type: Line, parent: O.near, key: line}
  - create: {type: Order, parent: O.near.line, key: deep}
  - create: {type: W, parent: O.near.line, key: w}
  - set-status: {case: O.near.line.deep, status: Go}
  - expect: {O.near.line.w: {open: [w]}}
  - set-status: {case: O.near, status: Go}
  - expect: {O.near.line.w: {status: Resolved-Completed, data: {cases: [{id: O.near, type: Order, status: Go}, {id: O.near.line.deep}]}}}
---
scenario: a top-level case is its own parent, and a wait stays while there is no such case
app:
  case_types:
    P: {stages: [{name: S, steps: [{id: w, wait: {cases: {type: C, scope: parent}}}]}]}
    C: {stages: [{name: S}]}
steps:
  - create: {type: P, id: P}
  - advance: 1y
  - expect: {P: {open: [w], broken: []}}
  - create: {type: C, parent: P}
  - expect: {P: {status: Resolved-Completed}}
---
scenario: without a status, a case counts only while it is resolved
app:
  case_types:
    P: {stages: [{name: S, steps: [{create_case: {type: C, for_each: [1, 2]}}, {id: w, wait: {cases: {type: C}}}]}]}
    C: {stages: [{name: S, then: wait}]}
steps:
  - create: {type: P, id: P}
  - resolve: {case: P.1, status: Resolved}
  - reopen: {case: P.1}
  - resolve: {case: P.2, status: Resolved}
  - expect: {P: {open: [w]}}
  - resolve: {case: P.1, status: Resolved}
  - expect: {P: {status: Resolved-Completed}}
---
scenario: a wait for any is impossible only once all are lost, and may end after all
app:
  case_types:
    P: {stages: [{name: S, steps: [{create_case: {type: C, for_each: [1, 2]}}, {id: w, wait: {cases: {type: C, status: Go, match: any}}}], then: wait}]}
    C: {stages: [{name: S, then: wait}]}
steps:
  - create: {type: P, id: P}
  - resolve: {case: P.1, status: Resolved}
  - expect: {P: {broken: []}}
  - resolve: {case: P.2, status: Resolved}
  - retry: {case: P}
  - expect: {P: {open: [w], broken: [{step: w}]}}
  - reopen: {case: P.2}
  - set-status: {case: P.2, status: Go}
  - expect: {P: {open: [], broken: []}}
---
scenario: a wait that ends early or as impossible stores the cases that counted so far
app:
  case_types:
    P:
      stages:
        - name: S
          steps:
            - create_case: {type: C, for_each: [1, 2]}
            - {id: w, wait: {cases: {type: C, status: Go, if_impossible: continue}, allow_continue: true, into: data.cases}}
            - set: {data.how: =action}
    C: {stages: [{name: S, then: wait}]}
steps:
  - create: [{type: P, id: Early}, {type: P, id: Lost}]
  - set-status: {case: Early.2, status: Go}
  - continue: {case: Early, assignment: w}
  - set-status: {case: Lost.1, status: Go}
  - resolve: {case: Lost.2, status: Resolved}
  - expect: {Early: {data: {how: continue, cases: [{id: Early.2}]}}, Lost: {broken: [], data: {how: impossible, cases: [{id: Lost.1}]}}}
