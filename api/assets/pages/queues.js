// Whether work is piling up, and why.

import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { bytes, compact, duration, number, plural, sum } from "../core/format.js";
import { tell } from "../core/messages.js";
import { href, hrefWith, route } from "../core/route.js";
import { may } from "../core/session.js";
import { LATE_MS, diagnose, groupLimits, living, readFleet, readQueues, readSamples } from "../diagnosis.js";
import { chart } from "../ui/chart.js";
import { ask } from "../ui/dialog.js";
import { sliced, table } from "../ui/table.js";
import {
  badge,
  button,
  card,
  count,
  empty,
  facts,
  figure,
  heading,
  link,
  loaded,
  nothing,
  tabs,
  time,
} from "../ui/widgets.js";
import { callCards } from "./calls.js";

/** @import {Finding} from "../diagnosis.js" */

const WINDOWS_IN_MINUTES = [5, 15, 60];

/** @param {Finding} finding */
export function findingNotice({ tone, title, text, link: more }) {
  return h(`div.notice.${tone}`, { key: title }, h("strong", {}, title), h("p", {}, text, " ", more && link(...more)));
}

export function queuesPage() {
  const [findings, queues, fleet] = [diagnose(), readQueues(), readFleet()];
  const processes = (/** @type {Fleet} */ data) =>
    ["scheduler", "worker"].map((role) => plural(living(data, role).length, role)).join(" and ");
  const allClear = h(
    "div.notice.good",
    {},
    h("strong", {}, "Work is flowing"),
    h("p", {}, "No queue is held up or behind, no call is being retried, and nothing is broken."),
  );
  return [
    heading("Queues", fleet.data ? `${processes(fleet.data)} heard from` : "Depth, age and who is working on them"),
    h(
      "section.findings",
      { "aria-label": "Diagnosis" },
      findings && (findings.length ? findings.map(findingNotice) : allClear),
    ),
    queues.data && loaded(queues, ({ items }) => totals(items)),
    card(
      "By queue",
      loaded(queues, ({ items }) => queueTable(items, findings)),
    ),
    history(),
    queues.data && fleet.data && callCards(queues.data.items, Date.parse(fleet.data.now)),
    card("Fleet", loaded(fleet, members)),
  ];
}

/** @param {Queue[]} queues */
function totals(queues) {
  const total = (/** @type {"scheduled" | "retrying" | "due" | "in_flight" | "running" | "broken"} */ name) =>
    sum(queues, (queue) => queue[name]);
  const oldest = Math.max(0, ...queues.map((queue) => queue.oldest_due_ms ?? 0));
  const late = oldest >= LATE_MS ? "warn" : "plain";
  return h(
    "dl.figures",
    {},
    figure("Scheduled", number(total("scheduled") - total("retrying")), "for later"),
    figure("Retrying", number(total("retrying")), "calls that failed", total("retrying") ? "warn" : "plain"),
    figure("Due", number(total("due")), "not sent or taken yet", total("due") ? late : "plain"),
    figure("In flight", number(total("in_flight")), `${number(total("running"))} running`),
    figure("Oldest", oldest ? duration(oldest) : "–", "due and not started", late),
    figure("Broken", number(total("broken")), "need a person", total("broken") ? "bad" : "plain"),
  );
}

/** @param {Queue[]} queues @param {Finding[] | null} findings */
function queueTable(queues, findings) {
  const state = (/** @type {Queue} */ queue) => {
    const own = findings?.filter((finding) => finding.queues?.includes(queue)) ?? [];
    const isKnown = findings && !readQueues().error && !readFleet().error;
    const badges = own.length
      ? own.map(({ label, tone }) => badge(label, tone))
      : isKnown
        ? badge("Flowing", "good")
        : badge("Unknown");
    const limits = [queue.rate, groupLimits(queue) && `${groupLimits(queue)} per group`].filter(Boolean);
    return h(
      "span.badges",
      {},
      badges,
      limits.map((limit) => badge(`≤ ${limit}`, "info")),
    );
  };
  const age = (/** @type {Queue} */ { oldest_due_ms: oldest }) =>
    oldest === null ? nothing() : h("span", { class: oldest >= LATE_MS && "ink-warn" }, duration(oldest));
  const broken = (/** @type {Queue} */ queue) =>
    queue.broken ? h("a.ink-bad", { href: href("broken", { queue: queue.name }) }, number(queue.broken)) : count(0);
  return table(queues, (queue) => queue.name, [
    ["Queue", (queue) => h("b", {}, queue.name), "name"],
    ["State", state],
    ["Scheduled", (queue) => count(queue.scheduled - queue.retrying), "number"],
    ["Retrying", (queue) => count(queue.retrying, "warn"), "number"],
    ["Due", (queue) => count(queue.due), "number"],
    ["In flight", (queue) => count(queue.in_flight), "number"],
    ["Oldest", age, "number"],
    ["Broken", broken, "number"],
    ["In broker", (queue) => count(queue.consumers === null ? null : queue.broker_messages), "number"],
    ["Consumers", (queue) => count(queue.consumers), "number"],
    may("admin") && ["Actions", queueControls, "actions"],
  ]);
}

/** @param {Queue} queue */
function queueControls({ name, paused, rate }) {
  const path = `queues/${encodeURIComponent(name)}`;
  const resume = () => change(`${path}/resume`).then(() => tell(`The queue ${name} is running again.`));
  const pause = () =>
    ask({
      title: `Pause ${name}?`,
      body: h("p", {}, "Its jobs wait, across the whole fleet, until it is resumed. None is lost."),
      choices: [{ text: "Pause queue", look: "primary", run: () => change(`${path}/pause`).then(() => ({})) }],
    });
  const setRate = (/** @type {Record<string, any>} */ values) =>
    change(path, { rate: values.rate ?? null }, "PUT").then(
      () => ({}),
      (error) =>
        error.status === 422
          ? { faults: new Map([["rate", "This is not a rate above zero."]]) }
          : Promise.reject(error),
    );
  const limit = () =>
    ask({
      title: `Rate of ${name}`,
      body: h("p", {}, "A limit for the whole fleet lets a backlog out gently."),
      inputs: [{ name: "rate", value: rate, hint: "Such as 100/s, 10/min or 10/5s. Blank for no limit." }],
      choices: [{ text: "Set rate", look: "primary", run: setRate }],
    });
  const toggle = paused ? "Resume" : "Pause";
  return [
    button(toggle, paused ? resume : pause, { class: paused && "primary", "aria-label": `${toggle} ${name}` }),
    button("Rate", limit, { "aria-label": `Rate of ${name}` }),
  ];
}

function history() {
  const minutes = WINDOWS_IN_MINUTES.find((each) => String(each) === route().query.minutes) ?? WINDOWS_IN_MINUTES[0];
  const windows = tabs(
    "Period",
    WINDOWS_IN_MINUTES.map((each) => [`${each} min`, hrefWith({ minutes: each }), each === minutes]),
  );
  return card(
    "Over time",
    loaded(readSamples(), (page) => charts(page.items, minutes)),
    windows,
  );
}

/** Samples are 5 s apart. */
const GAP_MS = 16_000;
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {Sample[]} all @param {number} minutes */
function charts(all, minutes) {
  const to = Math.max(...[readFleet().data?.now, all.at(-1)?.at].map((at) => (at ? Date.parse(at) : 0)));
  const samples = all.filter((sample) => Date.parse(sample.at) >= to - minutes * 60_000);
  if (!samples.length)
    return empty(`No samples in the last ${minutes} minutes`, "The fleet records one every five seconds.");
  // A fleet that has only just started fills the width too.
  const from = Math.max(to - minutes * 60_000, Math.min(Date.parse(all[0].at), to - 60_000));
  const axis = {
    times: samples.map((sample) => Date.parse(sample.at)),
    from,
    to,
    gap: GAP_MS,
    label: timeOfDay.format,
  };
  const names = [...new Set(samples.flatMap((sample) => Object.keys(sample.queues)))];
  const byQueue = (/** @type {(queue: QueueSample) => number} */ measure) =>
    names.map((name, colour) => ({
      name,
      colour,
      values: samples.map(({ queues }) => (queues[name] ? measure(queues[name]) : null)),
    }));
  const lateness = (/** @type {string} */ name, /** @type {"p50" | "p99"} */ rank, /** @type {number} */ colour) => ({
    name,
    colour,
    values: samples.map((sample) => sample.lateness_ms?.[rank] ?? null),
  });
  return h(
    "div.charts",
    {},
    chart(
      "Jobs due or in flight",
      axis,
      byQueue((queue) => queue.due + queue.in_flight),
      compact,
    ),
    chart(
      "Jobs done per second",
      axis,
      byQueue((queue) => queue.done_per_s),
      compact,
    ),
    chart(
      "Lateness of timers and SLAs",
      axis,
      [lateness("median", "p50", 0), lateness("99th percentile", "p99", 1)],
      duration,
    ),
  );
}

/** @param {Fleet} fleet */
function members({ now, members: all, store, broker }) {
  const list = (/** @type {Member[]} */ shown) =>
    table(shown, (member) => member.id, [
      ["Process", (member) => h("b", {}, `${member.host}:${member.pid}`), "name"],
      ["State", (member) => (member.alive ? badge("Alive", "good") : badge("Silent", "bad"))],
      ["Roles", (member) => member.roles.join(", ")],
      ["Queues", (member) => (member.roles.includes("worker") ? member.queues.join(", ") || "all" : nothing())],
      ["Version", (member) => member.version],
      ["Started", (member) => time(member.started_at, Date.parse(now))],
      ["Last seen", (member) => time(member.seen_at, Date.parse(now))],
    ]);
  const share = store.fullness === null ? "" : `, ${Math.floor(store.fullness * 100)}% of its limit`;
  return [
    all.length ? sliced("members", all, list) : empty("No process has reported"),
    facts([
      [
        "Store",
        [
          `${store.description} · ${bytes(store.used_bytes)} used${share}`,
          store.risks.map((risk) => h("p.ink-warn", {}, risk)),
        ],
      ],
      ["Broker", [broker.description, broker.error && h("p.ink-bad", {}, broker.error)]],
    ]),
  ];
}
