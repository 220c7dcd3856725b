scenario: into takes a signal's data in place of merging it, early or not
app:
  case_types:
    T: {stages: [{name: S, steps: [{wait: {signal: a, into: data.first}}, {wait: {signal: b, into: data.second}}]}]}
steps:
  - create: {type: T, id: T, data: {amount: 1, first: {stale: true}}}
  - signal: {case: T, signal: b, data: [7]}
  - signal: {case: T, signal: a, data: {amount: 9}}
  - expect: {T: {status: Resolved-Completed, data: {amount: 1, first: {amount: 9, stale: null}, second: [7]}}}
---
scenario: a signal wait that ends without data leaves its into alone
app:
  case_types:
    T:
      stages:
        - name: S
          steps: [{id: w, wait: {signal: a, into: data.x, allow_continue: true}}, {wait: {signal: a, into: data.x}}]
steps:
  - create: {type: T, id: T, data: {x: 1}}
  - continue: {case: T, assignment: w}
  - signal: {case: T, signal: a}
  - expect: {T: {status: Resolved-Completed, data: {x: 1}}}
---
scenario: fields are all that a signal may bring, before its wait too, and all that a local action may
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - {id: t, assignment: {}}
            - {id: w, wait: {signal: paid, local_actions: [note], fields: [{name: sum, type: number, required: true}]}}
steps:
  - create: {type: T, id: T}
  - {signal: {case: T, signal: paid, data: {sum: 1, limit: 9}}, refused: 422, says: limit is not a field}
  - perform: {case: T, assignment: t, action: submit}
  - {signal: {case: T, signal: paid, data: {sum: much}}, refused: 422, says: a number}
  - {signal: {case: T, signal: paid}, refused: 422, says: sum is required}
  - {perform: {case: T, assignment: w, action: note, data: {limit: 9}}, refused: 422}
  - signal: {case: T, signal: paid, data: {sum: 5}}
  - expect: {T: {status: Resolved-Completed, data: {sum: 5, limit: null}}}
---
scenario: a signal goes to the wait that allows its sender, and an early one from anyone else is passed over
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - wait: {timer: 1h}
            - split_for_each: {over: data.signers, steps: [{wait: {signal: signed, allow: =actor == item.name}}]}
steps:
  - create: {type: T, id: T, data: {signers: [{name: ana}, {name: ben}, {name: cy}]}}
  - {signal: {case: T, signal: signed}, as: eve}
  - {signal: {case: T, signal: signed}, as: ana}
  - advance: 1h
  - {signal: {case: T, signal: signed}, as: eve, refused: 403}
  - {signal: {case: T, signal: signed}, as: cy}
  - expect: {T: {assignments: [{key: 1}], broken: [], signals: [{by: eve}]}}
---
scenario: after_wait_begins drops earlier signals, those behind a lock too
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: t, assignment: {}}, {id: w, wait: {signal: s, after_wait_begins: true}}]}]}
steps:
  - create: {type: T, id: T}
  - signal: {case: T, signal: s}
  - lock: {case: T}
  - {signal: {case: T, signal: s}, as: ben}
  - expect: {T: {signals: [{signal: s, by: tester, at: "2027-01-04T09:00:00Z"}, {signal: s, by: ben}]}}
  - perform: {case: T, assignment: t, action: submit}
  - expect: {T: {open: [w], signals: [], lock: null}}
  - signal: {case: T, signal: s}
  - expect: {T: {status: Resolved-Completed}}
---
scenario: no signal from before a reopening ends a wait after it
app:
  flows: {linger: [{wait: {timer: 9d}}]}
  case_types:
    T: {stages: [{name: S, steps: [{subflow: {flow: linger, spin_off: true}}, {id: t, assignment: {}}, {id: w, wait: {signal: s}}]}]}
steps:
  - create: {type: T, id: T}
  - signal: {case: T, signal: s}
  - resolve: {case: T}
  - expect: {T: {signals: []}}
  - signal: {case: T, signal: s} # The spin-off might yet want it.
  - reopen: {case: T}
  - perform: {case: T, assignment: t, action: submit}
  - expect: {T: {open: [wait-1, wait-1, w], signals: []}}
---
scenario: a name is known while a version in use has it, or an expression may give it
app:
  case_types:
    Old: {stages: [{name: S, steps: [{wait: {signal: gone}}, {wait: {timer: 1h}}, {ticket: Halt}]}]}
steps:
  - create: {type: Old, id: O}
  - deploy:
      case_types:
        Any: {stages: [{name: S, steps: [{wait: {signal: =data.name}}]}]}
        New: {stages: [{name: S, steps: [{wait: {signal: fresh}}]}]}
  - create: [{type: Any, id: A, data: {name: whatever}}, {type: New, id: N}]
  - {signal: {case: N, signal: frehs}, refused: 422, says: fresh}
  - {signal: {case: nobody, signal: frehs}, refused: 404}
  - signal: {case: A, signal: whatever}
  - signal: {case: O, signal: fresh} # It may be migrated.
  - signal: {case: O, signal: gone}
  - raise-ticket: {case: O, ticket: Halt}
  - expect: {O: {status: Resolved-Completed}, A: {status: Resolved-Completed}}
  - {raise-ticket: {case: N, ticket: Halt}, refused: 422}
  - find: {type=Old: [O]}
