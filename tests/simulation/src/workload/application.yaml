# Every case adds 1 to `data.done` at its end, so one that is lost or run twice shows in its data.
queues:
  outside: {max_attempts: 2, initial_delay: 500ms, concurrency: 4}
  guarded: {max_attempts: 3, initial_delay: 200ms, rate: 5/s, breaker: {failures: 3, probe: 1s}}
  fair: {max_attempts: 3, initial_delay: 200ms, per_group: {concurrency: 1}}
  metered: {max_attempts: 3, initial_delay: 200ms, per_group: {concurrency: 2, rate: 4/s}}
actions:
  quick: {queue: outside, timeout: 1s}
  slow: {queue: outside, timeout: 12s}
  fragile: {queue: guarded, timeout: 1s}
  score: {queue: fair}
  file: {queue: fair, timeout: 1s}
  roam: {queue: ROAMING}
  book: {queue: outside, timeout: 2s}
  hire: {queue: metered}
schedules:
  minutely: {cron: "* * * * *", create_case: {type: Tick, data: {done: 0, at: =string(now)}}}
slas:
  nag:
    goal: {after: 1s, do: [{set: {data.log: "=data.log + ['goal']"}}]}
    deadline: {after: 2s, urgency: 10, do: [{set: {data.log: "=data.log + ['deadline']"}}]}
    passed_deadline: {every: 1s, times: 3, urgency: 5, do: [{set: {data.repeats: "=data.repeats + [sla.repeat]"}}]}
  # It is paused until just before its owner ends.
  held: {pause_when: =size(data.log) < size(data.waits), deadline: {after: 1s, do: [{set: {data.done: 9}}]}}
  spare: {deadline: {after: 1000d}}
  patience: {deadline: {after: 1500ms, do: [{advance: timeout}]}}
flows:
  book:
    - exclusive:
        key: =item
        steps: [{wait: {timer: =data.wait}}, {exclusive: {key: ledger, steps: [{wait: {timer: 100ms}}]}}]
  listen:
    - wait: {signal: answer, key: =data.key, into: data.number, sla: patience}
    - {when: =action == 'signal', set: {data.log: "=data.log + [data.number]"}}
  finish:
    - set: {data.done: =data.done + 1}
  part:
    - wait: {timer: =params.wait}
    - set: {data.log: "=data.log + [params.wait]"}
  chase:
    - wait: {timer: =data.wait}
    - call: {action: quick, wait: false}
  undo-all:
    - set: {data.round: =data.round + 1}
    - compensate: true
  bookings:
    - call:
        action: =data.action
        input: {book: "=params.leg + 'a'", round: =data.round}
        undo: {action: book, input: {undo: "=params.leg + 'a'"}}
    - call:
        action: book
        wait: false
        input: {book: "=params.leg + 'b'", round: =data.round}
        undo: {action: hire, input: {undo: "=params.leg + 'b'"}}
    - split_join:
        join: any
        branches:
          - steps:
              - call:
                  action: =data.action
                  input: {book: "=params.leg + 'c'", round: =data.round}
                  undo: {action: book, input: {undo: "=params.leg + 'c'"}}
          - steps: [{wait: {timer: 300ms}}]
case_types:
  Tick:
    stages: [{name: Work, steps: [{subflow: finish}]}]
  Task:
    lock_timeout: 6s
    index: {done: =data.done}
    stages: [{name: Work, steps: [{wait: {timer: =data.wait}}, {subflow: finish}]}]
  Tied:
    lock_parent: true
    lock_timeout: 6s
    stages: [{name: Work, steps: [{wait: {timer: =data.wait}}, {subflow: finish}]}]
  Late:
    lock_timeout: 6s
    stages: [{name: Work, steps: [{wait: {timer: 6s, workbasket: late, sla: [spare, nag]}}, {subflow: finish}]}]
  Split:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - split_for_each:
              over: data.waits
              steps: [{wait: {timer: =item}}, {set: {data.ended: =data.ended + 1}}]
          - split_join:
              join: {count: 2}
              branches:
                - {flow: part, params: {wait: 1s}}
                - {flow: part, params: {wait: 1002ms}}
                - {flow: part, params: {wait: 500ms}}
          # The slower branch is left running, and outlives the case.
          - split_join:
              join: {count: 1, rest: leave}
              branches: [{flow: part, params: {wait: 900ms}}, {flow: part, params: {wait: 300ms}}]
          - subflow: finish
  # Each branch waits for a condition that a timer of another makes true.
  Gated:
    sla: [held, spare]
    lock_timeout: 6s
    stages:
      - name: Work
        flows:
          - steps:
              - split_for_each: {over: data.waits, steps: [{wait: {timer: =item}}, {set: {data.ended: =data.ended + 1}}]}
          - parallel: true
            steps:
              - split_for_each:
                  over: data.waits
                  steps: [{wait: {condition: =data.ended > key}}, {set: {data.log: "=data.log + [key]"}}]
              - subflow: finish
  Parent:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - create_case: {type: =data.child, for_each: =data.waits, data: {done: 0, wait: =item}}
          - wait: {children: resolved}
          - subflow: finish
  Watcher:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - create_case: {type: Watched, for_each: =data.waits, data: {done: 0, wait: =item}}
          - wait: {cases: {type: Watched}, into: data.seen}
          - subflow: finish
  Watched:
    stages: [{name: Work, steps: [{wait: {timer: =data.wait}}, {subflow: finish}]}]
  Sibling:
    stages: [{name: Work, steps: [{wait: {cases: {type: Watched, scope: parent}}}, {subflow: finish}]}]
  Linked:
    stages:
      - {name: Link, steps: [{depend_on: =data.needs}]}
      - {name: Work, steps: [{subflow: finish}]}
  Pair:
    stages:
      - name: Work
        steps:
          - create_case: {type: Linked, key: a, data: {done: 0, needs: ["=case.id + '.b'"]}}
          - create_case: {type: Task, key: b, data: {done: 0, wait: =data.wait}}
          - wait: {children: resolved}
          - subflow: finish
  Inbox:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - loop:
              until: "=size(data.log) >= data.count"
              steps:
                - {id: listen, wait: {signal: next}}
                - set: {data.log: "=data.log + [data.number]"}
          - wait: {children: resolved}
          - subflow: finish
  Listener:
    prefix: L
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - {id: listen, subflow: listen}
          - {goto: listen, when: "=size(data.log) < data.count"}
          - subflow: finish
  Quitter:
    lock_timeout: 6s
    stages: [{name: Work, steps: [{subflow: listen}, {subflow: finish}]}]
  Booker:
    prefix: X
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - split_join:
              join: any
              branches:
                - steps: [{split_for_each: {over: data.accounts, flow: book}}]
                - steps: [{wait: {timer: =data.patience}}]
          - subflow: finish
  Caller:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - call: {action: =data.action, input: {call: first}, into: data.first}
          - call: {action: quick, input: {call: second}, into: data.second}
          - subflow: finish
  Filer:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - call: {action: =data.action, input: {pulled: first}, group: =data.group, priority: =data.priority, into: data.first}
          - call: {action: score, input: {pulled: second}, group: =data.group, into: data.second}
          - subflow: finish
  # A lot is only ever cancelled.
  Lot:
    stages: [{name: Work, steps: [{create_case: {type: Piece, for_each: [1, 2, 3]}}], then: wait}]
  Piece:
    stages: [{name: Work, steps: [{call: {action: score, group: a}}, {call: {action: score, group: b}}]}]
  # An order is only ever cancelled. Whatever ends in its family lets something else begin.
  Order:
    stages:
      - name: Work
        steps:
          - create_case: {type: Site, key: site, data: {wait: =data.wait}}
          - create_case: {type: Part, key: part, data: {wait: =data.wait}}
          - create_case: {type: Part, data: {wait: 1ms}, depends_on: [part]}
        then: wait
  Site:
    lock_timeout: 6s
    stages:
      - name: Work
        steps:
          - create_case: {type: Part, data: {wait: =data.wait}}
          - create_case: {type: Part, data: {wait: 1ms}, depends_on: ["=case.parent + '.part'"]}
          - wait: {children: resolved}
          - create_case: {type: Part, data: {wait: =data.wait}}
          - assignment: {workbasket: sites}
  Part:
    stages:
      - name: Work
        steps:
          - wait: {timer: =data.wait}
          - subflow: {flow: chase, spin_off: true}
          - call: {action: fragile}
  # Trips and tours are only ever cancelled, so each call that may have had its effect must be undone in the end.
  Tour:
    stages:
      - name: Work
        steps: [{create_case: {type: Trip, for_each: [book, hire], data: {action: =item, round: 0, rethinks: true}}}]
        then: wait
  Trip:
    lock_timeout: 6s
    on_resolve: [{subflow: undo-all}]
    stages:
      - name: Work
        steps:
          - subflow: {flow: bookings, params: {leg: out}}
          - {when: =data.rethinks, split_join: {branches: [undo-all, undo-all]}}
          - subflow: {flow: bookings, params: {leg: back}}
        then: wait
