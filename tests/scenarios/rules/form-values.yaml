scenario: a form shows what its fields hold in the flow's own page
app:
  flows:
    address: [{id: address, assignment: {fields: [{name: city, type: text}, {name: zip, type: text}]}}]
  case_types:
    T: {stages: [{name: S, steps: [{subflow: {flow: address, page: data.home}}, {subflow: address}]}]}
steps:
  - create: {type: T, id: T, data: {city: Leeds, zip: LS1, home: {city: York}}}
  - expect: {T: {assignments: [{values: {city: York}}]}}
  - perform: {case: T, assignment: address, action: submit}
  - expect: {T: {assignments: [{values: {city: Leeds, zip: LS1}}]}}
---
scenario: choices that an expression gives follow the data, from one screen to the next
app:
  settings: {cities: {UK: [Leeds, York], FR: [Lyon], AQ: []}}
  case_types:
    T:
      stages:
        - name: S
          steps:
            - id: where
              assignment:
                screens:
                  - {name: Country, fields: [{name: country, choices: [UK, FR, AQ, XX, =data.home]}]}
                  - {name: City, fields: [{name: city, choices: "=settings.cities[data.country]"}]}
steps:
  - create: {type: T, id: T, data: {home: NL}}
  - expect: {T: {assignments: [{fields: [{choices: [UK, FR, AQ, XX, NL]}]}]}}
  - perform: {case: T, assignment: where, action: next, data: {country: UK}}
  - expect: {T: {assignments: [{fields: [{choices: [Leeds, York]}]}]}}
  - {perform: {case: T, assignment: where, action: submit, data: {city: Lyon}}, refused: 422, says: 'one of ["Leeds","York"]'}
  - update: {case: T, data: {country: AQ}}
  - {perform: {case: T, assignment: where, action: submit, data: {city: Lyon}}, refused: 422, says: no choices}
  - update: {case: T, data: {country: XX}}
  - expect: {T: {assignments: [{fields: [{choices: []}]}]}}
  - {perform: {case: T, assignment: where, action: submit, data: {city: Lyon}}, refused: 422, says: cannot be worked out}
  - update: {case: T, data: {country: FR}}
  - perform: {case: T, assignment: where, action: submit, data: {city: Lyon}}
  - expect: {T: {status: Resolved-Completed, data: {city: Lyon}}}
---
scenario: choices see whoever submits, bind a signal too, and must be of the field's type
app:
  case_types:
    T:
      case_actions:
        delegate:
          fields:
            - {name: to, choices: "=data.staff.filter(name, name != actor)"}
            - {name: days, type: number, choices: =data.?days.orValue(null)}
          steps: []
      stages:
        - {name: S, steps: [{id: pick, wait: {signal: picked, fields: [{name: who, choices: "=[actor]"}]}}]}
steps:
  - create: {type: T, id: T, data: {staff: [ana, tester]}}
  - expect: {T: {actions: [{fields: [{choices: [ana]}, {choices: []}]}], assignments: [{fields: [{choices: [tester]}]}]}}
  - {act: {case: T, action: delegate, data: {to: ana}}, as: ana, refused: 422}
  - act: {case: T, action: delegate, data: {to: ana, days: 7}}
  - update: {case: T, data: {days: [1, two]}}
  - {act: {case: T, action: delegate, data: {days: 1}}, refused: 422, says: expected each choice to be a number}
  - {signal: {case: T, signal: picked, data: {who: ana}}, refused: 422}
  - {signal: {case: T, signal: picked, data: {who: ana}}, as: ana}
  - expect: {T: {status: Resolved-Completed, data: {who: ana}}}
---
scenario: a wait's fields and allow bind its local actions and its continue
app:
  case_types:
    T:
      stages:
        - name: S
          steps:
            - id: hold
              wait:
                timer: 1w
                allow_continue: true
                local_actions: [save]
                allow: =actor == 'ana'
                fields: [{name: reason, type: textarea, required: true}, {name: proof, type: file}]
            - {id: bare, wait: {timer: 1w, allow_continue: true}}
            - {id: paid, wait: {signal: paid, allow_continue: true, fields: [{name: sum, required: true}]}}
steps:
  - create: [{type: T, id: A}, {type: T, id: B}]
  - expect: {A: {assignments: [{fields: [{name: reason, type: textarea}, {name: proof, type: file}]}]}}
  - {perform: {case: A, assignment: hold, action: save}, refused: 403}
  - {continue: {case: A, assignment: hold, data: {reason: none}}, refused: 403}
  - {perform: {case: A, assignment: hold, action: save, data: {paid: true}}, as: ana, refused: 422}
  - {perform: {case: A, assignment: hold, action: save, data: {proof: 7}}, as: ana, refused: 422, says: name of a file}
  - {perform: {case: A, assignment: hold, action: save, data: {proof: deed}}, as: ana, refused: 422, says: the case's files}
  - upload: {case: A, name: deed}
  - {perform: {case: A, assignment: hold, action: save, data: {proof: deed}}, as: ana}
  - expect: {A: {data: {proof: deed}, files: [{name: deed}]}}
  - {continue: {case: A, assignment: hold}, as: ana, refused: 422, says: reason is required}
  - {continue: {case: A, assignment: hold, data: {reason: "Paid\nearly."}}, as: ana}
  - {continue: {case: A, assignment: bare, data: {paid: true}}, refused: 422, says: paid is not a field}
  - continue: {case: A, assignment: bare}
  - {continue: {case: A, assignment: paid, data: {sum: "1"}}, refused: 422}
  - continue: {case: A, assignment: paid}
  - expect: {A: {status: Resolved-Completed, data: {reason: "Paid\nearly.", paid: null}}}
  - advance: 1w
  - expect: {B: {open: [bare]}}
