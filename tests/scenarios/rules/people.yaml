scenario: person() has the directory's fields, and someone who is not listed has no teams and no manager
app:
  case_types:
    T:
      stages:
        - name: S
          then: wait
          steps:
            - set:
                data.ana: =person(' ana ')
                data.number: =person(7).manager
                data.stranger: =person('zed')
                data.nobody: "=[person(null), person(actor)].map(it, [it.name, it.teams, it.manager])"
steps:
  - person: {name: ana, email: ana@example.com, teams: [south, north], manager: mia, attributes: {limit: 0.10}}
  - person: {name: 7, manager: ana}
  - create: {type: T, id: T}
  - expect:
      T:
        data:
          ana: {name: ana, email: ana@example.com, teams: [north, south], manager: mia, attributes: {limit: 0.10}}
          number: ana
          stranger: {name: zed, email: null, teams: [], manager: null}
          nobody: [[null, [], null], [null, [], null]]
---
scenario: approval climbs the reporting line until someone's limit is high enough
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - {id: claim, assignment: {}}
            - {id: approve, assignment: {operator: =person(actor).manager}}
            - {when: =person(actor).attributes.limit < data.amount, goto: approve}
steps:
  - person: {name: ana, manager: mia}
  - person: {name: mia, manager: max, attributes: {limit: 100}}
  - person: {name: max, manager: zoe, attributes: {limit: 1000}}
  - {create: {type: T, id: T, data: {amount: 500}}, as: ana}
  - {perform: {case: T, assignment: claim, action: submit}, as: ana}
  - {perform: {case: T, assignment: approve, action: submit}, as: ana, refused: 403}
  - {perform: {case: T, assignment: approve, action: submit}, as: mia}
  - expect: {T: {assignments: [{operator: max}]}}
  - {perform: {case: T, assignment: approve, action: submit}, as: max}
  - expect: {T: {status: Resolved-Completed}}
---
scenario: a task for a manager who is not there breaks, and does not go to the one who asked
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: approve, assignment: {operator: =person(case.created_by).manager}}]}]}
steps:
  - {create: {type: T, id: T}, as: ana}
  - expect: {T: {open: [], broken: [{step: approve}]}}
  - person: {name: ana, manager: mia}
  - retry: {case: T}
  - expect: {T: {assignments: [{operator: mia}], broken: []}}
---
scenario: background work reads the directory as it is then, in a loop and in a split
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - wait: {timer: 1h}
            - set: {data.top: ana}
            - {id: up, set: {data.top: =person(data.top).manager}}
            - {when: =person(data.top).manager != null, goto: up}
            - set: {data.limits: "=data.staff.map(it, person(it.name).attributes.limit)"}
            - split_for_each: {over: data.staff, steps: [{assignment: {operator: =person(item.name).manager}}]}
steps:
  - person: {name: ana, manager: mia}
  - person: {name: mia, manager: max}
  - create: {type: T, id: T, data: {staff: [{name: bo}, {name: cy}]}}
  - person: {name: max, manager: zoe}
  - person: {name: bo, manager: mia, attributes: {limit: 1}}
  - person: {name: cy, manager: max, attributes: {limit: 2}}
  - advance: 1h
  - expect: {T: {data: {top: zoe, limits: [1, 2]}, assignments: [{operator: mia}, {operator: max}], broken: []}}
---
scenario: a declared workbasket is for its teams as they are now, until a deploy opens it
app:
  workbaskets: {desk: {teams: [north, audit]}}
  case_types: &types
    T: {stages: [{name: S, steps: [{id: t, assignment: {workbasket: desk, local_actions: [save]}}]}]}
steps:
  - person: {name: ana, teams: [north]}
  - create: {type: T, id: T}
  - {perform: {case: T, assignment: t, action: save}, as: bob, refused: 403, says: workbasket desk}
  - {perform: {case: T, assignment: t, action: save}, as: ana}
  - person: {name: ana, teams: [south]}
  - {perform: {case: T, assignment: t, action: save}, as: ana, refused: 403}
  - deploy: {case_types: *types}
  - {perform: {case: T, assignment: t, action: save}, as: ana, refused: 403}
  - deploy: {workbaskets: {desk: {teams: south}}, case_types: *types}
  - {perform: {case: T, assignment: t, action: save}, as: ana}
  - deploy: {workbaskets: {desk: {teams: []}}, case_types: *types}
  - {perform: {case: T, assignment: t, action: save}, as: ana, refused: 403}
  - deploy: {workbaskets: {desk: {}}, case_types: *types}
  - {perform: {case: T, assignment: t, action: submit}, as: bob}
---
scenario: a claimed task keeps its workbasket, and goes back to it when it is released
app:
  case_types:
    T: {stages: [{name: S, steps: [{id: t, assignment: {workbasket: desk}}]}]}
steps:
  - create: {type: T, id: T}
  - {release: {case: T, assignment: t}, refused: 409, says: nobody has t}
  - {next: desk, as: ana}
  - expect: {T: {assignments: [{workbasket: desk, operator: ana}]}}
  - {next: [desk], as: bob, status: 204}
  - {lock: {case: T}, as: ana}
  - {release: {case: T, assignment: t}, as: ana}
  - expect: {T: {assignments: [{workbasket: desk, operator: null}], lock: null}}
  - {next: desk, as: bob}
  - bulk: {where: "true", verb: release, body: {from: bob}}
  - expect: {T: {assignments: [{workbasket: desk, operator: null}]}}
  - reassign: {case: T, assignment: t, operator: cy}
  - {release: {case: T, assignment: t}, as: cy, refused: 409, says: reassign}
