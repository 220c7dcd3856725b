scenario: depend_on leads to the primary stage after this one, with the status that the case had
app:
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    T: {stages: [{name: A, status: Planning, flows: [{steps: [{depend_on: =data.needs}]}, {parallel: true, steps: [{id: rest, assignment: {}}]}]}, {name: B, then: wait}]}
steps:
  - create: {type: Part, id: P}
  - create: {type: T, id: T, data: {needs: [P]}}
  - expect: {T: {stage: Dependencies, status: Pending-Dependency, open: []}}
  - resolve: {case: P, status: Resolved}
  - create: {type: T, id: Late, data: {needs: [P]}}
  - expect: {T: {stage: B, status: Planning}, Late: {stage: A, open: [rest], dependencies: [{satisfied: true}]}}
---
scenario: parallel flows each add their dependencies
app:
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    T: {stages: [{name: A, flows: [{steps: [{depend_on: [P]}]}, {parallel: true, steps: [{depend_on: [Q]}]}]}]}
steps:
  - create: [{type: Part, id: P}, {type: Part, id: Q}]
  - create: {type: T, id: T}
  - expect: {T: {dependencies: [{case: P}, {case: Q}]}}
---
scenario: a depend_on that would close a cycle changes nothing
app:
  case_types: {T: {stages: [{name: S, steps: [{id: t, assignment: {}}, {id: d, status: Linked, depend_on: [B]}]}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B, depends_on: [A]}]
  - perform: {case: A, assignment: t, action: submit}
  - expect: {A: {status: New, stage: S, dependencies: [], broken: [{step: d}]}}
---
scenario: a new child can depend on a sibling that is created with it
app:
  case_types:
    P: {stages: [{name: S, steps: [{create_case: {type: Needy, key: a}}, {create_case: {type: Part, key: b}}], then: wait}]}
    Needy: {stages: [{name: S, steps: [{depend_on: [=case.parent + '.b']}]}]}
    Part: {stages: [{name: S, steps: [{wait: {timer: 1h}}]}]}
steps:
  - create: {type: P, id: P}
  - expect: {P.a: {stage: Dependencies, broken: []}}
  - advance: 1h
  - expect: {P.a: {status: Resolved-Completed}}
---
scenario: a cycle or an unknown key among new children creates none of them
app:
  case_types:
    P: {stages: [{name: S, steps: [{id: make, create_case: {type: C, for_each: =data.plan, key: =key, depends_on: =item}}]}]}
    C: {stages: [{name: S}]}
steps:
  - create: [{type: P, id: Circle, data: {plan: {a: [b], b: [a], c: []}}}, {type: P, id: Gap, data: {plan: {a: [z]}}}]
  - expect: {Circle: {children: {total: 0}, broken: [{step: make}]}, Gap: {children: {total: 0}, broken: [{step: make}]}}
  - {create: {type: C, id: Me, depends_on: [Me]}, refused: 422}
---
scenario: the dependency stage runs its steps and its SLA
app:
  slas: {s: {deadline: {after: 1h, urgency: 30}}}
  case_types:
    T:
      dependency_stage: Blocked
      stages: [{name: Work, then: wait}]
      alternate_stages: [{name: Blocked, sla: s, steps: [{set: {data.blocked: true}}]}]
steps:
  - create: [{type: T, id: A}, {type: T, id: B, depends_on: [A]}]
  - advance: 1h
  - expect: {B: {stage: Blocked, urgency: 40, data: {blocked: true}}}
  - resolve: {case: A, status: Resolved}
  - create: {type: T, id: C, depends_on: [A]}
  - expect: {B: {stage: Work, urgency: 10}, C: {stage: Work, data: {blocked: null}}}
---
scenario: a satisfied dependency stays so if it is reopened
app:
  case_types: {T: {stages: [{name: Work, then: wait}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B}, {type: T, id: C, depends_on: [A, B]}]
  - resolve: {case: A, status: Resolved}
  - reopen: {case: A}
  - resolve: {case: B, status: Resolved}
  - expect: {C: {stage: Work}}
---
scenario: a dependency that had already ended the wrong way fails at once, and a retry looks again
app:
  case_types: {T: {stages: [{name: Work, then: wait}]}}
steps:
  - create: {type: T, id: A}
  - resolve: {case: A, status: Resolved-Bad}
  - create: {type: T, id: B, depends_on: [{case: A, status: Resolved-Good}]}
  - expect: {B: {stage: Dependencies, dependencies: [{failed: true}], broken: [{}]}}
  - reopen: {case: A}
  - resolve: {case: A, status: Resolved-Good}
  - retry: {case: B}
  - expect: {B: {stage: Work, dependencies: [{satisfied: true, failed: false}], broken: []}}
---
scenario: going back to a depend_on that has failed is a flow problem
app:
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    T:
      dependency_stage: Blocked
      stages: [{name: Plan, steps: [{id: d, depend_on: [{case: P, status: Resolved-Good}]}]}]
      alternate_stages: [{name: Blocked, steps: [{assignment: {}}, {ticket: DependencyFailed, change_stage: return}]}]
steps:
  - create: {type: Part, id: P}
  - create: {type: T, id: T}
  - resolve: {case: P, status: Resolved-Bad}
  - expect: {T: {stage: Plan, broken: [{step: d}]}}
---
scenario: dependencies are added only while the case waits, and under the same checks
app:
  case_types: {T: {stages: [{name: Work, then: wait}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B}, {type: T, id: C, depends_on: [A]}]
  - {dependencies: {case: A, add: [B]}, refused: 409}
  - {dependencies: {case: C, add: [Nowhere]}, refused: 422, says: Nowhere}
  - dependencies: {case: C, add: [B], remove: [A]}
  - expect: {C: {stage: Dependencies, dependencies: [{case: B}]}}
  - resolve: {case: B, status: Resolved}
  - expect: {C: {stage: Work}}
---
scenario: a parent and a child that wait for each other are stuck
app:
  case_types:
    P: {stages: [{name: S, steps: [{create_case: {type: C, depends_on: [=case.id]}}, {wait: {children: resolved}}]}]}
    C: {stages: [{name: S}]}
steps:
  - create: {type: P, id: P}
  - why: {P: stuck}
---
scenario: a primary stage called Dependencies is not the dependency stage
app:
  case_types: {T: {stages: [{name: Dependencies, steps: [{id: t, assignment: {}}]}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B, depends_on: [A]}]
  - expect: {B: {status: Pending-Dependency, open: []}}
  - perform: {case: A, assignment: t, action: submit}
  - expect: {B: {status: New, open: [t]}}
---
scenario: a failed dependency is watched through any number of wrong resolutions, and its broken item goes by itself
app:
  case_types: {T: {stages: [{name: Work, then: wait}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B, depends_on: [{case: A, status: Resolved-Good}]}]
  - resolve: {case: A, status: Resolved-Bad}
  - reopen: {case: A}
  - resolve: {case: A, status: Resolved-Bad}
  - reopen: {case: A}
  - resolve: {case: A, status: Resolved-Worse}
  - create: {type: T, id: C, depends_on: [{case: A, status: Resolved-Good}]}
  - expect: {B: {broken: [{}]}, C: {broken: [{}]}}
  - reopen: {case: A}
  - resolve: {case: A, status: Resolved-Good}
  - expect: {B: {stage: Work, broken: [], dependencies: [{satisfied: true}]}, C: {stage: Work, broken: []}}
---
scenario: retrying a purged dependency breaks again, and skipping it goes on
app:
  case_types: {T: {stages: [{name: Work, then: wait}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B, depends_on: [{case: A, status: Resolved-Good}]}]
  - resolve: {case: A, status: Resolved-Bad}
  - purge: {case: A}
  - retry: {case: B}
  - expect: {B: {broken: [{error: "expected the dependency A to exist, found none: skip this to go on"}]}}
  - skip: {case: B}
  - expect: {B: {stage: Work, dependencies: []}}
---
scenario: depend_on may demand a status of a listed dependency, which then has to have it
app:
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    T: {stages: [{name: A, steps: [{depend_on: [{case: P, status: =data.needs}]}]}, {name: B, then: wait}]}
steps:
  - create: {type: Part, id: P}
  - resolve: {case: P, status: Resolved-Good}
  - create: [{type: T, id: Has, depends_on: [P], data: {needs: Resolved-Good}}, {type: T, id: Lacks, depends_on: [P], data: {needs: Resolved-Best}}]
  - expect: {Has: {stage: B}, Lacks: {stage: Dependencies, dependencies: [{failed: true}], broken: [{step: depends_on}]}}
  - reopen: {case: P}
  - resolve: {case: P, status: Resolved-Best}
  - expect: {Lacks: {stage: B, broken: []}}
---
scenario: a case moved out of its dependency stage loses the status that says it waits, and no other
app:
  case_types:
    Part: {stages: [{name: S, then: wait}]}
    T:
      dependency_stage: Held
      stages: [{name: Work, then: wait}]
      alternate_stages: [{name: Held, steps: [{status: Pending-Parts, assignment: {}}, {ticket: Replan, status: Replanning, change_stage: Work}]}]
steps:
  - create: [{type: Part, id: P}, {type: Part, id: A, depends_on: [P]}, {type: T, id: B, depends_on: [P]}, {type: T, id: C, depends_on: [P]}]
  - change-stage: {case: A, stage: return}
  - change-stage: {case: B, stage: Work}
  - raise-ticket: {case: C, ticket: Replan}
  - expect: {A: {stage: S, status: New}, B: {stage: Work, status: New}, C: {stage: Work, status: Replanning}}
---
scenario: news for a purged case does not release a new case of its id
app:
  case_types: {T: {stages: [{name: Work, then: wait}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B, depends_on: [A]}]
  - resolve: {case: B, status: Resolved}
  - purge: {case: B}
  - pause: flow-dependencies
  - resolve: {case: A, status: Resolved}
  - reopen: {case: A}
  - create: {type: T, id: B, depends_on: [A]}
  - resume: flow-dependencies
  - expect: {B: {stage: Dependencies}}
  - resolve: {case: A, status: Resolved}
  - expect: {B: {stage: Work}}
---
scenario: a cycle through a child that is yet to be created is refused
app:
  case_types:
    P:
      stages:
        - name: S
          steps:
            - create_case: {type: C, for_each: =lists.range(2048)}
            - create_case: {type: C, key: last, depends_on: [=case.id]}
            - {id: d, depend_on: [=case.id + '.last']}
    C: {stages: [{name: S, then: wait}]}
steps:
  - create: {type: P, id: P}
  - expect: {P: {stage: S, broken: [{step: d}]}}
