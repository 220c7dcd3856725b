# Every case adds 1 to `data.done` at its end, so one that is lost or run twice shows in its data.
queues:
  outside: {max_attempts: 20, initial_delay: 100ms, max_delay: 1s}
actions:
  echo: {url: MOCK, queue: outside, timeout: 10m}
  other: {url: MOCK, queue: outside, timeout: 10m}
  pulled: {queue: outside}
slas:
  nag:
    goal: {after: 300ms, do: [{set: {data.log: "=data.log + ['goal']"}}]}
    deadline: {after: 600ms, do: [{set: {data.log: "=data.log + ['deadline']"}}]}
flows:
  finish:
    - set: {data.done: =data.done + 1}
  listen:
    - wait: {signal: next}
    - set: {data.log: "=data.log + [data.number]"}
case_types:
  Task:
    stages: [{name: Work, steps: [{wait: {timer: "=string(data.wait) + 'ms'"}}, {subflow: finish}]}]
  Late:
    stages: [{name: Work, steps: [{wait: {timer: "=string(data.wait) + 'ms'", sla: nag}}, {subflow: finish}]}]
  Parent:
    stages:
      - name: Work
        steps:
          - create_case: {type: Task, for_each: =data.waits, data: {done: 0, wait: =item}}
          - wait: {children: resolved}
          - subflow: finish
  Inbox:
    stages: [{name: Work, steps: [{subflow: listen}, {subflow: listen}, {subflow: listen}, {subflow: finish}]}]
  Listener:
    stages: [{name: Work, steps: [{wait: {signal: answer, key: =data.key, into: data.number}}, {subflow: finish}]}]
  Booker:
    stages:
      - name: Work
        steps:
          - exclusive:
              key: =data.key
              steps:
                - call:
                    action: echo
                    input: {call: first, how: 200}
                    into: data.first
                    undo: {action: echo, input: {call: undo, how: 0}}
                - compensate: true
          - subflow: finish
  Caller:
    stages:
      - name: Work
        steps:
          - wait: {timer: "=string(data.wait) + 'ms'"}
          - call: {action: =data.action, input: {call: first, how: =data.how}, into: data.first}
          - call: {action: echo, input: {call: second, how: 0}, into: data.second}
          - subflow: finish
