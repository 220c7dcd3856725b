scenario: an action outlives stage changes, may be under way twice, and keeps its form out of the data
app:
  actions: {mail: {}}
  flows:
    chase: [{id: chase, assignment: {workbasket: post, instructions: =params.what}}]
  case_types:
    T:
      case_actions:
        request:
          fields: [{name: what, required: true}, {name: why, type: textarea}]
          steps:
            - call: {action: mail, input: {by: =actor, text: =params.what, explained: =has(params.why)}}
            - subflow: {flow: chase, params: {what: =params.what}}
            - set: {data.received: "=data.received + [params.what]"}
        remind: {steps: [{id: remind, assignment: {}}]}
      stages:
        - {name: One, steps: [{id: one, assignment: {}}]}
        - {name: Two, steps: [{id: two, assignment: {}}]}
steps:
  - create: {type: T, id: A, data: {received: []}}
  - {act: {case: A, action: request, data: {what: receipt, why: null}}, as: ana}
  - act: {case: A, action: request, data: {what: photo, why: "It is\nblurred."}}
  - calls: {mail: {inputs: [{by: ana, text: receipt, explained: false}, {by: tester, text: photo, explained: true}]}}
  - perform: {case: A, assignment: one, action: submit}
  - expect: {A: {stage: Two, assignments: [{instructions: receipt}, {instructions: photo}, {name: two}]}}
  - perform: {case: A, assignment: chase, action: submit}
  - perform: {case: A, assignment: chase, action: submit}
  - expect: {A: {open: [two], data: {received: [receipt, photo], what: null, why: null}}}
  - {act: {case: A, action: remind}, as: ana}
  - expect: {A: {assignments: [{name: two}, {name: remind, operator: ana}]}}
---
scenario: a case lists the actions that would be accepted, and refuses the others
app:
  case_types:
    T:
      case_actions:
        request: {fields: [{name: what, required: true}, {name: why, type: textarea}], steps: []}
        remind: {steps: [{id: remind, assignment: {}}]}
        skip: {when: =case.stage == 'One', steps: [{change_stage: Two}, {set: {data.skipped: true}}]}
        withdraw: {allow: =actor == case.created_by, steps: [{resolve: Resolved-Withdrawn}]}
      stages:
        - {name: One, steps: [{id: one, assignment: {}}]}
        - {name: Two, steps: [{id: two, assignment: {}}]}
steps:
  - {create: {type: T, id: A}, as: ana}
  - expect:
      A:
        actions:
          - {name: request, fields: [{name: what, type: text, required: true, choices: []}, {type: textarea}]}
          - {name: remind, fields: []}
          - {name: skip}
  - {act: {case: A, action: withdraw}, refused: 403, says: the `allow` of withdraw}
  - {act: {case: A, action: reqest}, refused: 422, says: 'did you mean "request"'}
  - {act: {case: A, action: request, data: {what: " "}}, refused: 422, says: what is required}
  - {act: {case: A, action: request, data: {what: a, why: 1}}, refused: 422, says: expected why to be text}
  - {act: {case: A, action: remind, data: {what: a}}, refused: 422, says: what is not a field}
  - {act: {case: A, action: skip, revision: 99}, refused: 409, says: revision}
  - act: {case: A, action: skip, revision: current}
  - expect: {A: {stage: Two, data: {skipped: true}, actions: [{name: request}, {name: remind}]}}
  - {act: {case: A, action: skip}, refused: 409, says: its `when` is false}
  - {lock: {case: A}, as: ana}
  - expect: {A: {actions: []}}
  - {act: {case: A, action: remind}, refused: 423}
  - {act: {case: A, action: remind}, as: ana}
  - expect: {A: {open: [two, remind], lock: {operator: ana}}}
---
scenario: actions end with the case however it is resolved, and their spin-offs go on
app:
  flows: {survey: [{id: survey, wait: {timer: 9d}}]}
  case_types:
    T:
      case_actions:
        ask: {steps: [{subflow: {flow: survey, spin_off: true}}, {id: answer, wait: {signal: answer}}]}
        withdraw: {steps: [{resolve: Resolved-Withdrawn}, {set: {data.after: true}}]}
      stages:
        - {name: One, steps: [{id: one, assignment: {}}]}
        - {name: Two, steps: [{id: two, assignment: {}}]}
steps:
  - create: [{type: T, id: A}, {type: T, id: B}, {type: T, id: C}, {type: T, parent: C, key: kid}]
  - bulk: {where: "true", verb: act, body: {action: ask}}
  - act: {case: A, action: withdraw}
  - expect: {A: {status: Resolved-Withdrawn, open: [survey], data: {after: null}, actions: []}}
  - {act: {case: A, action: ask}, refused: 409, says: expected an open case}
  - reopen: {case: A}
  - expect: {A: {open: [survey, one]}}
  - perform: {case: B, assignment: one, action: submit}
  - perform: {case: B, assignment: two, action: submit}
  - expect: {B: {status: Resolved-Completed, open: [survey]}}
  - resolve: {case: C, children: cascade, spin_offs: cancel}
  - expect: {C: {open: []}, C.kid: {status: Resolved-Withdrawn, open: []}}
---
scenario: an action that cannot be worked out is not offered, and one that breaks is retried with its params
app:
  case_types:
    T:
      case_actions:
        doubtful: {when: =data.gap, steps: []}
        guarded: {allow: =data.gap, steps: []}
        add: {fields: [{name: n, type: number}], steps: [{id: add, set: {data.sum: =data.sum + params.n}}]}
      stages: [{name: S, then: wait}]
steps:
  - create: {type: T, id: A}
  - {act: {case: A, action: doubtful}, refused: 409, says: cannot be worked out}
  - {act: {case: A, action: guarded}, refused: 403, says: cannot be worked out}
  - act: {case: A, action: add, data: {n: 2}}
  - expect: {A: {actions: [{name: add}], broken: [{step: add}]}}
  - update: {case: A, data: {sum: 1}}
  - retry: {case: A}
  - act: {case: A, action: add, data: {n: 4}}
  - expect: {A: {data: {sum: 7}, broken: []}}
---
scenario: a running action migrates by its name, and holds its case back if it is gone
app:
  case_types:
    T:
      case_actions:
        kept: {fields: [what], steps: [{id: check, assignment: {}}]}
        dropped: {steps: [{id: check, assignment: {}}]}
      stages: [{name: S, then: wait}]
steps:
  - create: [{type: T, id: A}, {type: T, id: B}]
  - act: {case: A, action: kept, data: {what: deed}}
  - act: {case: B, action: dropped}
  - deploy:
      case_types:
        T:
          case_actions:
            added: {steps: []}
            kept: {steps: [{id: first}, {id: check, assignment: {}}, {set: {data.checked: =params.what}}]}
          stages: [{name: S, then: wait}]
  - migrate: {from: 1, to: 2}
  - expect: {A: {version: 2, actions: [{name: added}, {name: kept}]}, B: {version: 1}}
  - perform: {case: A, assignment: check, action: submit}
  - expect: {A: {data: {checked: deed}}}
---
scenario: anyone may add a note, whoever has the lock and also once the case is resolved
app: {case_types: {T: {stages: [{name: S, then: wait}]}}}
steps:
  - create: {type: T, id: A}
  - {lock: {case: A}, as: ana}
  - {note: {case: A, text: "=Rang back.\n<b>No</b> answer. "}, as: bob}
  - {note: {case: A, text: " \n"}, refused: 422}
  - expect: {A: {revision: 1, lock: {operator: ana}}}
  - advance: 1h
  - resolve: {case: A}
  - note: {case: A, text: Closed.}
  - bulk: {where: "true", verb: note, body: {text: Audited.}}
  - expect:
      A:
        notes:
          - {text: "=Rang back.\n<b>No</b> answer. ", by: bob, at: 2027-01-04T09:00:00Z}
          - {text: Closed., by: tester, at: 2027-01-04T10:00:00Z}
          - {text: Audited.}
---
scenario: allow, when and choices ask the directory, both when actions are listed and when one is taken
app:
  case_types:
    T:
      case_actions:
        request: {allow: "='clerks' in person(actor).teams", steps: []}
        escalate:
          when: =person(data.owner).manager != null
          fields: [{name: to, choices: =person(data.owner).manager}]
          steps: [{id: review, assignment: {operator: =params.to}}]
      stages: [{name: S, then: wait}]
steps:
  - create: {type: T, id: A, data: {owner: ana}}
  - expect: {A: {actions: []}}
  - {act: {case: A, action: request}, refused: 403}
  - {act: {case: A, action: escalate}, refused: 409}
  - person: {name: tester, teams: [clerks]}
  - person: {name: ana, manager: mia}
  - expect: {A: {actions: [{name: request}, {name: escalate, fields: [{choices: [mia]}]}]}}
  - act: {case: A, action: request}
  - {act: {case: A, action: request}, as: ana, refused: 403}
  - {act: {case: A, action: escalate, data: {to: ana}}, refused: 422}
  - act: {case: A, action: escalate, data: {to: mia}}
  - expect: {A: {assignments: [{name: review, operator: mia}]}}
---
scenario: a case that has yet to start takes no action
app:
  case_types:
    P: {stages: [{name: S, steps: [{create_case: {type: T, key: t}}, {wait: {children: resolved}}]}]}
    T:
      case_actions: {hurry: {steps: [{change_stage: Two}]}}
      stages: [{name: One, then: wait}, {name: Two, then: wait}]
steps:
  - pause: flow-dependencies
  - create: {type: P, id: P}
  - {act: {case: P.t, action: hurry}, refused: 409, says: yet to start}
  - resume: flow-dependencies
  - expect: {P.t: {stage: One}}
  - act: {case: P.t, action: hurry}
  - expect: {P.t: {stage: Two}}
