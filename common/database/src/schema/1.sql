-- Times are milliseconds since 1970. A case has a `number` here, which its other rows name it by.
-- mod.rs fills in what stands in braces for each database.

CREATE TABLE case_rows (
    number bigint PRIMARY KEY,
    created_at bigint NOT NULL,
    tie bigint NOT NULL,
    updated_at bigint NOT NULL,
    version bigint NOT NULL,
    urgency bigint NOT NULL,
    -- What searches read in place of the data: see leaves.rs.
    leaves {leaves} NOT NULL,
    id {text} NOT NULL UNIQUE,
    type {text} NOT NULL,
    status {text} NOT NULL,
    stage {text},
    parent {text},
    created_by {text} NOT NULL,
    updated_by {text} NOT NULL,
    resolved_at bigint,
    -- The stage visit that has not ended.
    visit {text},
    entered_at bigint,
    -- How far its history has been copied: see `Progress`.
    events bigint NOT NULL,
    history_row bigint NOT NULL,
    events_before bigint NOT NULL,
    rewriting bigint NOT NULL,
    -- These tell whether its data and its running SLAs need writing again.
    data_hash bigint NOT NULL,
    slas_hash bigint NOT NULL,
    -- As those, for its rows of `reader_rows`; 0 if everyone sees it.
    readers_hash bigint NOT NULL
) {often_updated};
CREATE INDEX case_rows_by_age ON case_rows (created_at, tie, number);
CREATE INDEX case_rows_by_parent ON case_rows (parent) WHERE parent IS NOT NULL;
CREATE INDEX case_rows_for_all ON case_rows (number) WHERE readers_hash = 0;

-- Who sees each restricted case: see readers.rs. A purge leaves these, for its event in the feed.
CREATE TABLE reader_rows (
    number bigint NOT NULL,
    reader {text} NOT NULL,
    PRIMARY KEY (number, reader)
);
CREATE INDEX reader_rows_by_reader ON reader_rows (reader, number);

CREATE TABLE data_rows (
    number bigint PRIMARY KEY,
    data {text} NOT NULL
);

CREATE TABLE event_rows (
    position bigint PRIMARY KEY,
    number bigint,
    sequence bigint NOT NULL,
    at bigint NOT NULL,
    id {text} NOT NULL,
    type {text} NOT NULL,
    event {text} NOT NULL,
    actor {text} NOT NULL,
    details {text} NOT NULL,
    UNIQUE (number, sequence)
);

-- The ids that have a `purged` event.
CREATE TABLE purged_rows (
    id {text} PRIMARY KEY,
    at bigint NOT NULL
);

-- Only visits that have ended. `sequence` is that of the event that ended it.
CREATE TABLE visit_rows (
    number bigint NOT NULL,
    sequence bigint NOT NULL,
    entered_at bigint NOT NULL,
    ended_at bigint NOT NULL,
    type {text} NOT NULL,
    stage {text} NOT NULL,
    PRIMARY KEY (number, sequence)
);
CREATE INDEX visit_rows_by_end ON visit_rows (ended_at);

CREATE TABLE task_rows (
    number bigint NOT NULL,
    assignment bigint NOT NULL,
    opened_at bigint NOT NULL,
    -- When it last changed hands, and how long it had been with no operator by then or by its end.
    routed_at bigint NOT NULL,
    unclaimed_ms bigint NOT NULL,
    ended_at bigint,
    type {text} NOT NULL,
    step {text} NOT NULL,
    workbasket {text},
    operator {text},
    action {text},
    ended_by {text},
    PRIMARY KEY (number, assignment)
);
CREATE INDEX task_rows_by_end ON task_rows (ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE sla_rows (
    number bigint NOT NULL,
    sla_id bigint NOT NULL,
    started_at bigint NOT NULL,
    missed_goal bigint NOT NULL,
    missed_deadline bigint NOT NULL,
    goal_at bigint,
    deadline_at bigint,
    ended_at bigint,
    type {text} NOT NULL,
    sla {text} NOT NULL,
    level {text} NOT NULL,
    PRIMARY KEY (number, sla_id)
) {often_updated};
CREATE INDEX sla_rows_by_start ON sla_rows (started_at);

-- The views are documented, and users rely on their columns.

CREATE VIEW cases AS
SELECT id, type, version, status, stage, urgency, parent, {time created_at} AS created_at, created_by,
    {time updated_at} AS updated_at, updated_by, {time resolved_at} AS resolved_at, {json data} AS data
FROM case_rows LEFT JOIN data_rows USING (number);

CREATE VIEW events AS
SELECT position, id AS case_id, type, sequence, {time at} AS at, event, actor, {json details} AS details
FROM event_rows;

CREATE VIEW stage_visits AS
SELECT c.id AS case_id, v.type, v.stage, {time v.entered_at} AS entered_at, {time v.ended_at} AS ended_at,
    v.ended_at - v.entered_at AS duration_ms
FROM visit_rows v LEFT JOIN case_rows c USING (number)
UNION ALL
SELECT id, type, visit, {time entered_at}, NULL, NULL FROM case_rows WHERE visit IS NOT NULL;

CREATE VIEW tasks AS
SELECT c.id AS case_id, assignment, t.type, step, workbasket, operator, {time opened_at} AS opened_at,
    {time ended_at} AS ended_at, ended_at - opened_at AS duration_ms,
    CASE WHEN ended_at IS NOT NULL THEN unclaimed_ms END AS unclaimed_ms, action, ended_by
FROM task_rows t LEFT JOIN case_rows c USING (number);

CREATE VIEW slas AS
SELECT c.id AS case_id, s.type, sla, level, {time started_at} AS started_at, {time goal_at} AS goal_at,
    {time deadline_at} AS deadline_at, {time ended_at} AS ended_at, missed_goal = 1 AS missed_goal,
    CASE WHEN missed_deadline = 1 THEN 'breached' WHEN ended_at IS NULL THEN 'running' ELSE 'met' END AS outcome
FROM sla_rows s LEFT JOIN case_rows c USING (number);
