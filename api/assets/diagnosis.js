// What is wrong with the fleet, in plain words, worst first.

import { clip, duration, localised, number, plural, sum } from "./core/format.js";
import { read, readItems } from "./core/live.js";
import { href } from "./core/route.js";
import { clock, isFleetHidden, seesFleet } from "./core/session.js";

/**
 * @typedef {object} Finding
 * @property {"bad" | "warn" | "info"} tone `bad` stops work until someone acts
 * @property {string} title
 * @property {string} text
 * @property {Queue[]} [queues] those that it holds up
 * @property {string} [label] its name in the row of such a queue
 * @property {[string, string]} [link]
 */

/** A healthy fleet starts jobs within milliseconds, so this long is a backlog and not a burst. */
export const LATE_MS = 10_000;
const SAMPLE_MS = 5000;
/** How long a process may take to send a heartbeat once the store takes them again. */
const RECOVERY_MS = 15_000;
/** @type {Record<string, number>} */
const SECONDS = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
/** The queues whose jobs need a scheduler and the broker. Calls need neither. */
const JOB_QUEUES = ["sla", "flow-dependencies"];
const TONES = ["bad", "warn", "info"];

/** @returns {import("./core/live.js").Reading<Page<Queue>>} */
export const readQueues = () => read("queues");
/** @returns {import("./core/live.js").Reading<Fleet>} */
export const readFleet = () => (seesFleet() ? read("fleet") : { receivedAt: 0 });
/** @returns {import("./core/live.js").Reading<Page<Sample>>} */
export const readSamples = () => read("fleet/samples", SAMPLE_MS);

/** @param {Fleet} fleet @param {string} role */
export const living = (fleet, role) => fleet.members.filter((member) => member.alive && member.roles.includes(role));

/** Jobs whose time has come and that no worker has started. @param {Queue} queue */
const backlog = (queue) => queue.due + queue.in_flight - queue.running;

/** @param {Queue[]} queues */
function waiting(queues) {
  const [jobs, oldest] = [sum(queues, backlog), Math.max(0, ...queues.map((queue) => queue.oldest_due_ms ?? 0))];
  if (!jobs) return "Nothing is waiting yet.";
  return `${plural(jobs, "job")} ${jobs === 1 ? "is waiting," : "are waiting, the oldest"} for ${duration(oldest)}.`;
}

/**
 * Whether a role's silence may only be that of the store. Any process writes samples, so a gap in them is a time when
 * none could be heard.
 * @param {Fleet} fleet @param {string} role
 */
function mayBeUnheard({ now, members }, role) {
  if (!members.some((member) => !member.alive && member.roles.includes(role))) return false;
  const { data, error } = readSamples();
  if (error) return false;
  const times = [...(data?.items ?? []).map(({ at }) => at), now].map(Date.parse);
  const resumed = times.findLast((time, at) => at === 0 || time - times[at - 1] > 2.2 * SAMPLE_MS) ?? 0;
  return Date.parse(now) - resumed < RECOVERY_MS;
}

/** @param {Fleet} fleet @param {Queue[]} queues @returns {Generator<Finding>} */
function* outages(fleet, queues) {
  const ofJobs = queues.filter((queue) => JOB_QUEUES.includes(queue.name));
  if (fleet.broker.error) {
    const text = `Jobs stay safe in the store and are sent once it is back. ${waiting(ofJobs)} (${fleet.broker.error})`;
    yield { tone: "bad", title: "The broker is unreachable", text, queues: ofJobs, label: "No broker" };
  }
  const unheard = ["scheduler", "worker"].filter((role) => !living(fleet, role).length && mayBeUnheard(fleet, role));
  if (unheard.length) {
    const title = `Waiting to hear from the ${unheard.map((role) => `${role}s`).join(" and ")}`;
    const text =
      "No heartbeat could be recorded for a while, as when the store is down. They should report within seconds.";
    yield { tone: "warn", title, text, queues, label: "Unknown" };
  }
  if (!living(fleet, "scheduler").length && !unheard.includes("scheduler")) {
    const seen = fleet.members
      .filter((member) => member.roles.includes("scheduler"))
      .map((member) => Date.parse(member.seen_at));
    const since = seen.length
      ? ` The last one was seen ${duration(Math.max(1000, Date.parse(fleet.now) - Math.max(...seen)))} ago.`
      : "";
    const text = `Nothing sends due jobs to the workers, so the broker looks empty while work piles up. ${waiting(ofJobs)}${since} Start one with “casework scheduler”.`;
    yield { tone: "bad", title: "No scheduler is running", text, queues: ofJobs, label: "No scheduler" };
  }
  const workers = living(fleet, "worker");
  const unserved = queues.filter(
    ({ name, pulled }) => !pulled && !workers.some((worker) => !worker.queues.length || worker.queues.includes(name)),
  );
  if (unserved.length && !unheard.includes("worker")) {
    const names = unserved.map((queue) => queue.name);
    const title = workers.length ? `No worker takes jobs from ${names.join(", ")}` : "No worker is running";
    const text = `${waiting(unserved)} Start one with “casework worker${workers.length ? ` --queues ${names.join(",")}` : ""}”.`;
    const isNeeded = !workers.length || sum(unserved, (queue) => backlog(queue) + queue.scheduled) > 0;
    yield { tone: isNeeded ? "bad" : "warn", title, text, queues: unserved, label: "No worker" };
  }
  for (const queue of queues.filter((each) => each.unserved_actions.length)) {
    const [names, [first]] = [queue.unserved_actions.join(", "), queue.unserved_actions];
    const calls = sum(queue.backlogs, (each) => (queue.unserved_actions.includes(each.action) ? each.due : 0));
    const text = `${plural(calls, "call")} in ${queue.name} ${calls === 1 ? "waits" : "wait"} for a program to pull ${calls === 1 ? "it" : "them"}. Give the action a URL, start a worker of your own, or answer by hand with “casework calls take ${first}”.`;
    yield { tone: "bad", title: `No worker is asking for ${names}`, text, queues: [queue], label: "No worker" };
  }
  const { memory, memory_advice: advice } = fleet.store;
  if (memory === "full") yield { tone: "bad", title: "The store is full", text: advice ?? "No case can be created." };
  if (memory === "filling") yield { tone: "warn", title: "The store is filling up", text: advice ?? "" };
}

/** @param {string} rate such as `10/5s` */
function perSecond(rate) {
  const [, jobs, multiple, unit] = /^(\d+)\/(\d*)(\w+)$/.exec(rate) ?? [];
  return Number(jobs) / (Number(multiple || 1) * SECONDS[unit]);
}

/** Such as `2 at a time and 10/s`; empty if it has none. @param {Queue} queue */
export const groupLimits = ({ per_group: { concurrency, rate } }) =>
  [concurrency && `${number(concurrency)} at a time`, rate].filter(Boolean).join(" and ");

/** What keeps a queue from going faster, if that is clear. @param {Queue} queue @param {number | undefined} done jobs a second */
function limitOf(queue, done) {
  const { rate, due, in_flight: inFlight, running, consumers, backlogs } = queue;
  const [allowed, isWithWorkers] = [rate ? perSecond(rate) : Infinity, inFlight > running];
  // Below a job a second, one sample says too little of the pace.
  const isAtRate = allowed >= 1 && done !== undefined ? done >= 0.7 * allowed : !isWithWorkers;
  const ready = backlogs.filter((each) => each.due > 0 && !each.limited);
  const pulled = ready.filter((each) => each.pulled).map((each) => each.action);
  if (consumers === 0) return "Its workers are alive, but none is connected to the broker; see their logs.";
  if (!ready.length && backlogs.some((each) => each.limited))
    return `Each group is limited to ${groupLimits(queue)}; raise its “per_group” to go faster.`;
  if (rate && due > 0 && isAtRate) return `It is limited to ${rate}; raise its rate to go faster.`;
  if (pulled.length)
    return `Workers are running ${number(running)}; to go faster, add workers that pull ${pulled.join(", ")}.`;
  if (isWithWorkers || ready.length)
    return `Workers are running ${number(running)}; to go faster, add workers or raise its concurrency.`;
  return rate || inFlight ? "" : "The schedulers are not sending them; see their logs.";
}

/** A backlog that no outage, pause or breaker explains. @param {Queue} queue @param {Fleet} fleet @returns {Finding} */
function lateness(queue, fleet) {
  const samples = readSamples().data?.items ?? [];
  const age = (/** @type {Sample} */ sample) => Date.parse(fleet.now) - Date.parse(sample.at);
  // One from before the oldest job was due would make any backlog seem to grow.
  const recent = samples.filter((sample) => age(sample) <= Math.min(3 * SAMPLE_MS, queue.oldest_due_ms ?? 0));
  const earlier = (recent.findLast((sample) => age(sample) >= SAMPLE_MS) ?? recent[0])?.queues[queue.name];
  const growth = earlier ? queue.due + queue.in_flight - earlier.due - earlier.in_flight : 0;
  const [words, label] =
    growth > 0
      ? ["is falling behind", "Behind"]
      : growth < 0
        ? ["is catching up", "Catching up"]
        : ["has a backlog", "Backlog"];
  const text = `${waiting([queue])} ${limitOf(queue, recent.at(-1)?.queues[queue.name]?.done_per_s)}`;
  return {
    tone: growth < 0 ? "info" : "warn",
    title: `The queue ${queue.name} ${words}`,
    text,
    queues: [queue],
    label,
  };
}

/** @param {Queue} queue @param {Fleet} fleet @param {boolean} isExplained by an outage @returns {Generator<Finding>} */
function* holdUps(queue, fleet, isExplained) {
  const { name, paused, retrying, held_actions: held } = queue;
  const queues = [queue];
  if (paused) {
    const text = `None of its jobs run until it is resumed. ${waiting(queues)}`;
    yield { tone: "warn", title: `The queue ${name} is paused`, text, queues, label: "Paused" };
  }
  if (held.length) {
    const text = `Too many calls failed in a row, so the rest are held, spending no attempts, until a probe succeeds. Check the server or the worker that answers them. ${waiting(queues)}`;
    yield { tone: "warn", title: `The breaker is open for ${held.join(", ")}`, text, queues, label: "Breaker open" };
  }
  if (retrying && !held.length) {
    const title = `${plural(retrying, "call")} in ${name} failed and will be tried again`;
    const text =
      "Each becomes a broken item if its last attempt fails. Check the server or the worker that answers them.";
    yield { tone: "warn", title, text, queues, label: "Retrying" };
  }
  if (!paused && !held.length && !isExplained && (queue.oldest_due_ms ?? 0) >= LATE_MS) yield lateness(queue, fleet);
}

/** What is wrong with the fleet as a whole. Null until the figures have come. @returns {Finding[] | null} */
function readOutages() {
  const [{ data: fleet, error: fleetError }, { data: page, error: queuesError }] = [readFleet(), readQueues()];
  const error = isFleetHidden() ? clock().error : (queuesError ?? fleetError);
  if (!error) return fleet && page ? [...outages(fleet, page.items)] : null;
  // A sign-in that has expired is no fault of the fleet, and has a notice of its own.
  if (error.status === 401) return null;
  const title =
    { 0: "The API is unreachable", 503: "The store is unreachable" }[error.status] ??
    "The fleet's state cannot be read";
  return [{ tone: "bad", title, text: `What is shown may be out of date; trying again. ${error.message}` }];
}

/** The findings that every page shows. */
export const readAlarms = () => readOutages()?.filter((finding) => finding.tone === "bad") ?? [];

/** Null until the figures have come. @returns {Finding[] | null} */
export function diagnose() {
  const [findings, { data: fleet, error: fleetError }, { data: page, error }] = [
    readOutages(),
    readFleet(),
    readQueues(),
  ];
  if (!findings || !fleet || !page || fleetError || error) return findings;
  const explained = new Set(findings.flatMap((finding) => finding.queues ?? []));
  findings.push(...page.items.flatMap((queue) => [...holdUps(queue, fleet, explained.has(queue))]));
  const broken = sum(page.items, (queue) => queue.broken);
  if (broken) {
    /** @type {BrokenGroup[]} */
    const [most] = readItems("broken/summary?limit=1");
    const text = most
      ? `Most often at ${most.step}: ${clip(localised(most.example), 120)} ·`
      : "They wait for a retry or a skip.";
    findings.push({
      tone: "warn",
      title: plural(broken, "broken item"),
      text,
      link: ["See the causes", href("broken")],
    });
  }
  return findings.sort((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
}
