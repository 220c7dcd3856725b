scenario: each signal ends one wait, the oldest, and kept signals stay in order
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: =data.k, into: data.got}}]}]}
steps:
  - create: [{type: T, id: Z, data: {k: x}}, {type: T, id: A, data: {k: x}}, {type: T, id: M, data: {k: x}}]
  - expect: {Z: {assignments: [{signal: go, signal_key: x}]}}
  - why: {Z: signal}
  - send: {signal: go, key: x, data: 1}
  - expect: {Z: {data: {got: 1}}, A: {open: [w]}, M: {open: [w]}}
  - send: [{signal: go, key: x, data: 2}, {signal: go, key: x, data: 3}, {signal: go, key: x, data: 4}]
  - send: {signal: go, key: x, data: 5}
  - expect: {A: {data: {got: 2}}, M: {data: {got: 3}}}
  - signals: {key=x: [{data: 4, by: tester, offered_to: null}, {data: 5}]}
  - create: [{type: T, id: C, data: {k: x}}, {type: T, id: B, data: {k: x}}]
  - expect: {C: {data: {got: 4}}, B: {data: {got: 5}}}
  - signals: {signal=go: []}
---
scenario: a number is one key however it is written, and any text is a key
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: =data.k}}]}]}
    Fixed: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: 9.0}}]}]}
steps:
  - create:
      - {type: T, id: A, data: {k: 7}}
      - {type: T, id: B, data: {k: "7"}}
      - {type: T, id: C, data: {k: 7.0}}
      - {type: T, id: D, data: {k: "007"}}
      - {type: T, id: E, data: {k: "a.b!c:\0d"}}
      - {type: T, id: F, data: {k: "a.b!c:\0e"}}
      - {type: T, id: G, data: {k: "caf\u00e9"}}
      - {type: Fixed, id: H}
  - send: [{signal: go, key: "7"}, {signal: go, key: 7.0}, {signal: go, key: 7}, {signal: go, key: 7}]
  - send: [{signal: go, key: "a.b!c:\0d"}, {signal: go, key: " cafe\u0301 "}, {signal: go, key: "9"}]
  - find: {open=true: [D, F]}
  - signals: {signal=go: [{key: "7"}]}
  - {send: {signal: go, key: " "}, refused: 422, says: "not blank"}
  - {send: {signal: go, key: [7]}, refused: 422, says: "a number or text"}
  - create: {type: T, id: N, data: {k: null}}
  - expect: {N: {broken: [{step: w}]}}
---
scenario: a wait that times out, is continued, cancelled, withdrawn or ended by id takes nothing with it
app:
  slas: {patience: {deadline: {after: 1h, do: [{advance: timeout}]}}}
  case_types:
    T: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: x, into: data.got, allow_continue: true}}]}]}
    Hasty: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: x, into: data.got, sla: patience}}]}]}
    Parent: {stages: [{name: S, steps: [{create_case: {type: T, key: part}}, {wait: {children: resolved}}]}]}
steps:
  - create: [{type: Hasty, id: H}, {type: T, id: A}, {type: T, id: B}, {type: T, id: C}, {type: Parent, id: P}]
  - create: {type: T, id: Last}
  - advance: 2h
  - continue: {case: A, assignment: w}
  - resolve: {case: B}
  - signal: {case: C, signal: go, data: direct}
  - resolve: {case: P, children: cascade}
  - send: {signal: go, key: x, data: keyed}
  - expect: {Last: {data: {got: keyed}}, C: {data: {got: direct}}, H: {data: {got: null}}, P.part: {data: {got: null}}}
---
scenario: a signal waits for a locked case and holds up no other, and goes on if the holder cancels the wait
app:
  case_types:
    T: {lock_timeout: 1d, stages: [{name: S, steps: [{id: w, wait: {signal: go, key: x, into: data.got}}]}]}
steps:
  - create: [{type: T, id: A}, {type: T, id: B}, {type: T, id: C}]
  - lock: {case: A}
  - lock: {case: B}
  - send: [{signal: go, key: x, data: 1, ttl: 1h}, {signal: go, key: x, data: 2}, {signal: go, key: x, data: 3}]
  - expect: {A: {open: [w]}, B: {open: [w]}, C: {data: {got: 3}}}
  - advance: 2h
  - signals: {key=x: [{data: 1, offered_to: A}, {data: 2, offered_to: B}]}
  - unlock: {case: A}
  - resolve: {case: B}
  - create: {type: T, id: D}
  - expect: {A: {data: {got: 1}}, B: {data: {got: null}}, D: {data: {got: 2}}}
---
scenario: a purged wait takes nothing with it, and a new case of its id is another
app:
  flows: {listen: [{id: w, wait: {signal: go, key: x, into: data.got}}]}
  case_types:
    Gone: {stages: [{name: S, steps: [{subflow: {flow: listen, spin_off: true}}]}]}
    T: {stages: [{name: S, steps: [{subflow: listen}]}]}
steps:
  - create: {type: Gone, id: A}
  - expect: {A: {status: Resolved-Completed, open: [w]}}
  - lock: {case: A}
  - send: {signal: go, key: x, data: 1}
  - purge: {case: A}
  - signals: {key=x: [{offered_to: null}]}
  - create: {type: T, id: A}
  - expect: {A: {data: {got: 1}}}
  - purge: {case: A}
  - signals: {key=x: []}
---
scenario: a signal that a wait refuses is kept for another, says why, and blocks no later one
app:
  case_types:
    T:
      schema: {properties: {got: {properties: {n: {maximum: 10}}}}}
      stages:
        - name: S
          steps:
            - {id: w, wait: {signal: go, key: x, into: data.got, allow: =actor == data.sender, fields: [{name: n, type: number}]}}
steps:
  - {send: {signal: go, key: x, data: {n: one}}, refused: 422, says: "expected n to be a number"}
  - {send: {signal: go, key: x, data: {n: 1}}, as: ben}
  - {send: {signal: go, key: x, data: {n: 2}}, as: ana}
  - create: [{type: T, id: A, data: {sender: ana}}, {type: T, id: B, data: {sender: ben}}]
  - expect: {A: {data: {got: {n: 2}}}, B: {data: {got: {n: 1}}}}
  - create: {type: T, id: C, data: {sender: ana}}
  - {send: {signal: go, key: x, data: {n: 3}}, as: ben}
  - {send: {signal: go, key: x, data: {n: 99}}, as: ana}
  - expect: {C: {open: [w], broken: []}}
  - {send: {signal: go, key: x, data: {n: 4}}, as: ana}
  - expect: {C: {data: {got: {n: 4}}}}
  - signals: {key=x: [{data: {n: 3}, error: "C refused it: the `allow` of w does not let ben work on it"}, {data: {n: 99}}]}
  - advance: 7d
  - signals: {key=x: []}
---
scenario: after_wait_begins drops the signals that were sent to the key before the wait
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: x, into: data.got, after_wait_begins: true}}]}]}
steps:
  - send: [{signal: go, key: x, data: 1}, {signal: go, key: x, data: 2}, {signal: go, key: y, data: 3}]
  - create: {type: T, id: A}
  - signals: {signal=go: [{key: y}]}
  - send: {signal: go, key: x, data: 4}
  - expect: {A: {data: {got: 4}}}
---
scenario: an id counts for its own key and its own ttl, and a ttl of zero needs a wait that is there
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: w, wait: {signal: go, key: =data.k}}]}]}
steps:
  - create: [{type: T, id: A, data: {k: x}}, {type: T, id: B, data: {k: x}}, {type: T, id: C, data: {k: y}}]
  - send: [{signal: go, key: x, id: 1, ttl: 1h}, {signal: go, key: x, id: "1"}, {signal: go, key: y, id: 1, ttl: 0s}]
  - advance: 59m
  - send: {signal: go, key: x, id: 1}
  - find: {open=true: [B]}
  - advance: 1m
  - send: [{signal: go, key: x, id: 1}, {signal: go, key: z, ttl: 0s}]
  - find: {open=true: []}
  - signals: {signal=go: []}
  - {send: {signal: go, key: x, ttl: soon}, refused: 422, says: ttl}
---
scenario: or_create makes no case while something waits or its last case is open
app:
  case_types:
    Incident:
      prefix: I
      schema: {required: [host]}
      stages:
        - name: S
          steps:
            - {id: w, wait: {signal: alert, key: =data.host}}
            - {id: fix, assignment: {}}
steps:
  - create: {type: Incident, id: Own, data: {host: db}}
  - send: {signal: alert, key: db, or_create: {type: Incident, data: {host: db}}}
  - find: {type=Incident: [Own]}
  - send: {signal: alert, key: db, or_create: {type: Incident, data: {host: db}}}
    as: monitor
  - expect: {I-1: {open: [fix], created_by: monitor}}
  - advance: 3d
  - send: {signal: alert, key: db, or_create: {type: Incident, data: {host: db}}}
  - find: {type=Incident: [Own, I-1]}
  - {perform: {case: I-1, assignment: fix, action: submit}, as: monitor}
  - send: {signal: alert, key: db, or_create: {type: Incident, data: {host: db}}}
  - expect: {I-2: {open: [fix]}}
  - signals: {key=db: [{signal: alert}]}
  - {send: {signal: alert, key: db, or_create: {type: Incidnet}}, refused: 422, says: 'did you mean "Incident"'}
  - {send: {signal: alert, key: db, or_create: {type: Incident}}, refused: 422, says: host}
---
scenario: a migration gives a wait its new key or takes it away, keeps one that it had, and offers again what was refused
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - split_join:
                branches:
                  - steps: [{id: gains, wait: {signal: go}}]
                  - steps: [{id: loses, wait: {signal: go, key: l}}]
                  - steps: [{id: keeps, wait: {signal: go, key: k}}]
                  - steps: [{id: strict, wait: {signal: go, key: s, allow: false}}]
steps:
  - create: {type: T, id: A}
  - send: [{signal: go, key: g}, {signal: go, key: s}]
  - expect: {A: {open: [gains, loses, keeps, strict]}}
  - deploy:
      case_types:
        T:
          stages:
            - name: S
              steps:
                - split_join:
                    branches:
                      - steps: [{id: gains, wait: {signal: go, key: g}}]
                      - steps: [{id: loses, wait: {signal: go}}]
                      - steps: [{id: keeps, wait: {signal: go, key: other}}]
                      - steps: [{id: strict, wait: {signal: go, key: s}}]
  - migrate: {from: 1, to: 2}
  - send: [{signal: go, key: l}, {signal: go, key: other}]
  - expect: {A: {version: 2, open: [loses, keeps]}}
  - send: {signal: go, key: k}
  - expect: {A: {open: [loses]}}
  - signals: {signal=go: [{key: l}, {key: other}]}
---
scenario: a name that no wait with a key takes is refused, and with it the whole batch
app:
  case_types:
    T: {stages: [{name: S, steps: [{wait: {signal: answer, key: x}}, {wait: {signal: plain}}]}]}
steps:
  - {send: [{signal: answer, key: x}, {signal: anwser, key: x}], refused: 422, says: 'signals[1]: expected the name'}
  - {send: {signal: anwser, key: x}, refused: 422, says: 'did you mean "answer"'}
  - {send: {signal: plain, key: x}, refused: 422, says: "with a `key`"}
  - signals: {key=x: []}
  - create: {type: T, id: A}
  - deploy: {case_types: {T: {stages: [S]}}}
  - send: {signal: answer, key: x}
  - expect: {A: {assignments: [{signal: plain, signal_key: null}]}}
