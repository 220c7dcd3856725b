scenario: cases of any type enter in the order in which they came, and one that gives up leaves the queue
app:
  flows:
    edit: [{id: account, exclusive: {key: =data.account, steps: [{id: edit, assignment: {}}]}}]
  case_types:
    T: {stages: [{name: S, steps: [{subflow: edit}, {id: after, assignment: {}}]}]}
    U: {stages: [{name: S, steps: [{subflow: edit}]}]}
steps:
  - create: {type: T, id: D, data: {account: 7}}
  - create: {type: U, id: C, data: {account: "7"}}
  - create: {type: T, id: B, data: {account: 7.0}}
  - create: {type: T, id: A, data: {account: " 7 "}}
  - create: {type: T, id: other, data: {account: "!mutex:7/{é}\n\0x"}}
  - expect:
      D: {open: [edit], exclusive: [{step: account, key: "7", state: inside}]}
      C: {open: [], exclusive: [{step: account, key: "7", state: waiting, since: "2027-01-04T09:00:00Z"}]}
      other: {open: [edit]}
  - why: {A: exclusive}
  - advance: 3d
  - expect: {D: {open: [edit]}, C: {open: []}}
  - resolve: {case: B}
  - perform: {case: D, assignment: edit, action: submit}
  - expect: {D: {open: [after], exclusive: []}, C: {open: [edit]}, A: {open: []}}
  - perform: {case: C, assignment: edit, action: submit}
  - expect: {A: {open: [edit], exclusive: [{state: inside, since: "2027-01-07T09:00:00Z"}]}}
---
scenario: the key is freed however the block ends
app:
  actions: {pay: {url: {env: U}}}
  case_types:
    T:
      stages:
        - name: S
          steps:
            - exclusive:
                key: k
                steps:
                  - {id: edit, assignment: {actions: [goto, end, call, stage]}}
                  - {when: =action == 'goto', goto: out}
                  - {when: =action == 'end', end: Done}
                  - {when: =action == 'call', call: {action: pay, on_error: out}}
                  - {when: =action == 'stage', change_stage: Aside}
                  - {id: never, assignment: {}}
            - {id: out, ticket: Out, assignment: {}}
          then: wait
      alternate_stages: [{name: Aside}]
steps:
  - mock: {pay: [400]}
  - create: {type: T, id: A}
  - create: {type: T, id: B}
  - create: {type: T, id: C}
  - create: {type: T, id: D}
  - create: {type: T, id: E}
  - create: {type: T, id: F}
  - create: {type: T, id: G}
  - create: {type: T, id: H}
  - perform: {case: A, assignment: edit, action: goto}
  - perform: {case: B, assignment: edit, action: end}
  - perform: {case: C, assignment: edit, action: call}
  - perform: {case: D, assignment: edit, action: stage}
  - raise-ticket: {case: F, ticket: Out}
  - expect: {E: {open: [edit]}, F: {open: [out], exclusive: []}, G: {open: []}}
  - raise-ticket: {case: E, ticket: Out}
  - change-stage: {case: G, stage: Aside}
  - expect: {A: {open: [out]}, C: {open: [out]}, E: {open: [out]}, H: {open: [edit]}}
---
scenario: a cascade, a purge and a cancelled branch free the key
app:
  flows:
    edit: [{exclusive: {key: k, steps: [{id: edit, assignment: {}}]}}]
  case_types:
    Plain: {stages: [{name: S, steps: [{subflow: edit}]}]}
    Parent: {stages: [{name: S, steps: [{create_case: Plain}], then: wait}]}
    Spinner: {stages: [{name: S, steps: [{subflow: {flow: edit, spin_off: true}}]}]}
    Racer:
      stages:
        - {name: S, steps: [{split_join: {join: any, branches: [edit, {steps: [{wait: {timer: =data.patience}}]}]}}]}
steps:
  - create: {type: Parent, id: P}
  - create: {type: Spinner, id: holder}
  - create: {type: Spinner, id: waiter}
  - create: {type: Racer, id: slow, data: {patience: 2h}}
  - create: {type: Racer, id: quick, data: {patience: 1h}}
  - create: {type: Plain, id: last}
  - resolve: {case: P, children: cascade}
  - expect: {holder: {status: Resolved-Completed, open: [edit]}}
  - purge: {case: waiter}
  - purge: {case: holder}
  - expect: {slow: {exclusive: [{state: inside}]}}
  - advance: 1h
  - expect: {quick: {status: Resolved-Completed}, last: {open: []}}
  - advance: 1h
  - expect: {last: {open: [edit]}}
---
scenario: a block shares its flow's variables, and nests with loops either way
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - split_for_each:
                over: data.lines
                params: {n: 0}
                steps:
                  - {id: ask, assignment: {workbasket: w, actions: [go]}}
                  - loop:
                      while: =params.n < 4
                      steps:
                        - exclusive:
                            key: =item.account
                            steps:
                              - loop: {until: =params.n % 2 == 0, steps: [{set: {params.n: =params.n + 1}}]}
                              - set: {item.log: "=item.log + [action + actor + string(params.n)]"}
                  - set: {item.n: =params.n}
steps:
  - create: {type: T, id: A, data: {lines: [{account: 1, log: []}]}}
  - {perform: {case: A, assignment: ask, action: go}, as: ana}
  - expect: {A: {status: Resolved-Completed, data: {lines: [{log: [goana2, goana4], n: 4}]}}}
---
scenario: branches of one case take turns, and are not stuck
app:
  case_types:
    T:
      stages:
        - name: S
          steps: [{split_for_each: {over: data.lines, steps: [{exclusive: {key: k, steps: [{id: edit, assignment: {}}]}}]}}]
steps:
  - create: {type: T, id: A, data: {lines: [{}, {}]}}
  - expect: {A: {assignments: [{key: 0}]}}
  - why: {A: exclusive}
  - perform: {case: A, assignment: edit, action: submit}
  - expect: {A: {assignments: [{key: 1}]}}
---
scenario: a jump into a block waits for the key, a jump within it keeps the key, and a jump to it gives up its turn
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - {when: =has(data.jump), goto: second}
            - id: block
              exclusive:
                key: k
                steps:
                  - {id: first, ticket: First, assignment: {}}
                  - {id: second, assignment: {actions: [again, yield]}}
                  - {when: =action == 'yield', goto: block}
                  - raise_ticket: First
steps:
  - create: {type: T, id: A}
  - create: {type: T, id: B, data: {jump: true}}
  - expect: {B: {open: [], exclusive: [{state: waiting}]}}
  - perform: {case: A, assignment: first, action: submit}
  - perform: {case: A, assignment: second, action: again}
  - perform: {case: A, assignment: first, action: submit}
  - perform: {case: A, assignment: second, action: yield}
  - expect: {A: {open: [], exclusive: [{state: waiting}]}, B: {open: [second]}}
---
scenario: a broken step keeps the key, and a block that has no key or whose `when` is false is passed over
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - {when: =has(data.jump), goto: mark}
            - when: "=!has(data.pass)"
              exclusive: {key: =data.key, steps: [{id: mark, set: {data.was_in: true}}, {set: {data.x: =data.gap}}]}
steps:
  - create: {type: T, id: A, data: {key: k}}
  - create: {type: T, id: B, data: {key: k, gap: 1}}
  - create: {type: T, id: passes, data: {key: k, pass: true}}
  - expect: {B: {exclusive: [{state: waiting}]}, passes: {status: Resolved-Completed, data: {was_in: null}}}
  - why: {B: broken}
  - skip: {case: A}
  - expect: {B: {status: Resolved-Completed}}
  - create: {type: T, id: blank, data: {key: " "}}
  - create: {type: T, id: jumper, data: {key: [1], jump: true}}
  - expect:
      blank: {broken: [{error: 'expected the `key` of `exclusive` to be a number or text that is not blank, found " "'}]}
      jumper: {broken: [{step: exclusive-2}]}
  - skip: {case: blank}
  - skip: {case: jumper}
  - expect:
      blank: {status: Resolved-Completed, data: {was_in: null}}
      jumper: {status: Resolved-Completed, data: {was_in: null}}
---
scenario: a flow that would wait for itself breaks, and a spin-off waits its turn
app:
  flows:
    again: [{id: inner, exclusive: {key: =case.id.charAt(0), steps: [{id: edit, assignment: {}}]}}]
  case_types:
    Host: {stages: [{name: S, then: wait}]}
    T:
      stages:
        - name: S
          steps:
            - create_case: Host
            - exclusive:
                key: =case.id
                steps:
                  - {when: =case.id == 'A', exclusive: {key: A, steps: []}}
                  - {when: =case.id == 'B', split_join: {branches: [{steps: [{subflow: again}]}]}}
                  - {when: =case.id == 'C', subflow: {flow: again, in_case: C.1}}
                  - {when: =case.id == 'D', subflow: {flow: again, spin_off: true}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B}, {type: T, id: C}, {type: T, id: D}]
  - expect:
      A: {broken: [{step: exclusive-2.exclusive-1}]}
      B: {broken: [{step: inner}]}
      C.1: {broken: [{step: inner}]}
      D: {broken: [], open: [edit]}
---
scenario: a loop that waits for nothing but a key reaches the loop limit
app:
  loop_limit: 5
  case_types:
    T: {stages: [{name: S, steps: [{loop: {while: true, steps: [{exclusive: {key: k, steps: [{set: {data.n: =data.n + 1}}]}}]}}]}]}
steps:
  - create: {type: T, id: A, data: {n: 0}}
  - expect: {A: {broken: [{step: loop-1}], exclusive: []}}
---
scenario: a flow that waits only for a key and spins itself off is recursing, unless it also waits for something else
app:
  flows:
    again:
      - exclusive: {key: =case.id, steps: [{when: =data.waits, wait: {timer: 1s}}, {set: {data.n: =data.n + 1}}]}
      - {id: next, when: =data.n < 70, subflow: {flow: again, spin_off: true}}
  case_types:
    T: {stages: [{name: S, steps: [{subflow: {flow: again, spin_off: true}}], then: wait}]}
steps:
  - create: [{type: T, id: A, data: {n: 0, waits: false}}, {type: T, id: B, data: {n: 0, waits: true}}]
  - advance: 2m
  - expect: {A: {data: {n: 64}, broken: [{step: next}], exclusive: []}, B: {data: {n: 70}, broken: []}}
---
scenario: a circle of keys is stuck whatever else its cases do, unless a timer can end it
app:
  flows:
    both:
      - exclusive:
          key: =data.first
          steps:
            - {id: pause, assignment: {}}
            - {when: "=!has(data.patience)", subflow: second}
            - when: =has(data.patience)
              split_join: {join: any, branches: [second, {steps: [{wait: {timer: =data.patience}}]}]}
    second: [{exclusive: {key: =data.second, steps: []}}]
  case_types:
    T: {stages: [{name: S, flows: [{flow: both}, {parallel: true, steps: [{id: aside, assignment: {}}]}]}]}
steps:
  - create: [{type: T, id: A, data: {first: 1, second: 2}}, {type: T, id: B, data: {first: 2, second: 1}}]
  - perform: {case: A, assignment: pause, action: submit}
  - why: {A: exclusive}
  - perform: {case: B, assignment: pause, action: submit}
  - why: {A: stuck, B: stuck}
  - resolve: {case: B}
  - expect: {A: {open: [aside], exclusive: []}}
  - create: [{type: T, id: C, data: {first: 1, second: 2}}, {type: T, id: D, data: {first: 2, second: 1, patience: 1h}}]
  - perform: {case: C, assignment: pause, action: submit}
  - perform: {case: D, assignment: pause, action: submit}
  - why: {C: exclusive, D: exclusive}
  - advance: 1h
  - expect: {C: {exclusive: []}, D: {exclusive: []}}
---
scenario: a parent that waits in a block for a child that wants its key is stuck
app:
  case_types:
    Child: {stages: [{name: S, steps: [{exclusive: {key: k, steps: []}}]}]}
    T: {stages: [{name: S, steps: [{exclusive: {key: k, steps: [{create_case: Child}, {wait: {children: resolved}}]}}]}]}
steps:
  - create: {type: T, id: A}
  - why: {A: stuck, A.1: stuck}
---
scenario: a locked case keeps its turn, and enters when the lock has gone
app:
  case_types:
    T: {stages: [{name: S, steps: [{exclusive: {key: k, steps: [{id: edit, assignment: {}}]}}]}]}
steps:
  - create: {type: T, id: A}
  - create: {type: T, id: B}
  - create: {type: T, id: C}
  - lock: {case: B}
  - resolve: {case: A}
  - expect: {B: {open: []}, C: {open: []}}
  - why: {C: lock}
  - unlock: {case: B}
  - expect: {B: {open: [edit]}, C: {open: []}}
---
scenario: a migration keeps keys and places, frees the key of a block that is gone, and enters no block
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: block, exclusive: {key: k, steps: [{id: edit, assignment: {}}]}}]}]}
    Freed: {stages: [{name: S, steps: [{id: block, exclusive: {key: f, steps: [{id: edit, assignment: {}}]}}]}]}
    Wrapped: {stages: [{name: S, steps: [{id: edit, assignment: {}}]}]}
steps:
  - create: {type: T, id: A}
  - create: {type: T, id: B}
  - create: {type: Freed, id: F}
  - create: {type: Freed, id: G}
  - create: {type: Wrapped, id: W}
  - deploy:
      case_types:
        T: {stages: [{name: S, steps: [{id: new}, {id: block, exclusive: {key: other, steps: [{id: also}, {id: edit, assignment: {}}]}}]}]}
        Freed: {stages: [{name: S, steps: [{id: edit, assignment: {}}]}]}
        Wrapped: {stages: [{name: S, steps: [{exclusive: {key: w, steps: [{id: edit, assignment: {}}]}}]}]}
  - migrate: {from: 1, to: 2}
  - expect:
      A: {version: 2, open: [edit], exclusive: [{key: k, state: inside}]}
      B: {version: 2, open: [], exclusive: [{key: k, state: waiting}]}
      F: {version: 2, open: [edit], exclusive: []}
      G: {version: 1, open: [edit]}
      W: {version: 1}
  - perform: {case: A, assignment: edit, action: submit}
  - expect: {B: {open: [edit]}}
---
scenario: steps that cannot wait have no block, nor run a flow that has one
app:
  case_types: {T: {stages: [{name: S}]}}
steps:
  - deploy:
      slas: {late: {deadline: {after: 1d, do: [{exclusive: {key: k, steps: []}}]}}}
      case_types: {T: {stages: [{name: S}]}}
    refused: 422
    says: expected a step that does not wait
  - deploy:
      flows: {book: [{exclusive: {key: k, steps: []}}]}
      slas: {late: {deadline: {after: 1d, do: [{subflow: book}]}}}
      case_types: {T: {stages: [{name: S}]}}
    refused: 422
    says: a flow that never waits
---
scenario: skipping a broken step that a migration has put in a block skips no other
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: sum, set: {data.x: =data.gap}}, {id: edit, assignment: {}}]}]}
steps:
  - create: {type: T, id: A}
  - deploy:
      case_types:
        T: {stages: [{name: S, steps: [{exclusive: {key: k, steps: [{id: sum, set: {data.x: =data.gap}}, {id: edit, assignment: {}}]}}]}]}
  - migrate: {from: 1, to: 2}
  - skip: {case: A}
  - expect: {A: {version: 2, open: [edit], exclusive: [{state: inside}]}}
---
scenario: a circle is not stuck if a timer races the outer block
app:
  flows:
    both: [{exclusive: {key: =data.first, steps: [{id: pause, assignment: {}}, {exclusive: {key: =data.second, steps: []}}]}}]
  case_types:
    Patient: {stages: [{name: S, steps: [{subflow: both}]}]}
    Racer: {stages: [{name: S, steps: [{split_join: {join: any, branches: [both, {steps: [{wait: {timer: 1h}}]}]}}]}]}
steps:
  - create: [{type: Patient, id: A, data: {first: 1, second: 2}}, {type: Racer, id: B, data: {first: 2, second: 1}}]
  - perform: {case: A, assignment: pause, action: submit}
  - perform: {case: B, assignment: pause, action: submit}
  - why: {A: exclusive, B: exclusive}
  - advance: 1h
  - expect: {A: {status: Resolved-Completed}, B: {status: Resolved-Completed}}
---
scenario: a family stays in the store while its spin-off waits or is inside, and takes no key to the archive
app:
  flows:
    edit: [{exclusive: {key: k, steps: [{id: edit, assignment: {}}]}}]
  case_types:
    T: {retain: 1h, stages: [{name: S, steps: [{subflow: {flow: edit, spin_off: true}}]}]}
steps:
  - create: {type: T, id: A}
  - create: {type: T, id: B}
  - advance: 2h
  - perform: {case: A, assignment: edit, action: submit}
  - advance: 2d
  - find: {type=T: [B]}
  - expect: {A: {exclusive: []}, B: {open: [edit]}}
---
scenario: a branch that is left keeps its own key, and not that of the block around its split
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - exclusive:
                key: outer
                steps:
                  - split_join:
                      join: {count: 1, rest: leave}
                      branches:
                        - steps: [{exclusive: {key: inner, steps: [{id: slow, assignment: {}}]}}]
                        - steps: [{id: quick, assignment: {}}]
steps:
  - create: {type: T, id: A}
  - create: {type: T, id: B}
  - perform: {case: A, assignment: quick, action: submit}
  - expect: {A: {open: [slow], exclusive: [{key: inner, state: inside}]}, B: {open: [quick]}}
  - perform: {case: A, assignment: slow, action: submit}
  - expect: {B: {open: [quick, slow]}}
---
scenario: a subflow that a left branch runs in another case can have the key that its split was under
app:
  flows:
    late: [{id: ask, assignment: {}}, {exclusive: {key: k, steps: [{id: edit, assignment: {}}]}}]
    away: [{subflow: {flow: late, in_case: A.1}}]
  case_types:
    Host: {stages: [{name: S, then: wait}]}
    T:
      stages:
        - name: S
          steps:
            - create_case: Host
            - exclusive: {key: k, steps: [{split_join: {join: {count: 1, rest: leave}, branches: [away, {steps: []}]}}]}
steps:
  - create: {type: T, id: A}
  - perform: {case: A.1, assignment: ask, action: submit}
  - expect: {A.1: {broken: [], open: [edit]}}
