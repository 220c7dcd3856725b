// The shell: sign-in, navigation, and the alarms that show on every page.

import { h, paint } from "./core/dom.js";
import { compact, dateTime, sum } from "./core/format.js";
import { redraw, start } from "./core/live.js";
import { messages } from "./core/messages.js";
import { href, route } from "./core/route.js";
import { clock, identify, isFleetHidden, may, seesFleet, signOut, whoami } from "./core/session.js";
import { steadily } from "./core/steady.js";
import { readAlarms, readFleet, readQueues } from "./diagnosis.js";
import { applicationPage } from "./pages/application.js";
import { auditPage } from "./pages/audit.js";
import { brokenPage } from "./pages/broken.js";
import { casePage } from "./pages/case.js";
import { casesPage } from "./pages/cases.js";
import { insightsPage } from "./pages/insights.js";
import { locksPage } from "./pages/locks.js";
import { myWorkPage } from "./pages/mine.js";
import { operationsPage } from "./pages/operations.js";
import { peoplePage } from "./pages/people.js";
import { findingNotice, queuesPage } from "./pages/queues.js";
import { signalsPage } from "./pages/signals.js";
import { mustSignIn, returnFromProvider, signInPage } from "./pages/signin.js";
import { slasPage } from "./pages/slas.js";
import { workPage } from "./pages/work.js";
import { ask, closeDialog, drawDialog, isAsking } from "./ui/dialog.js";
import { badge, button, empty, failure, heading, link, loaded, toasts } from "./ui/widgets.js";

/** @type {Map<string, [string, (at: import("./core/route.js").Route) => import("./core/dom.js").Child]>} */
const PAGES = new Map([
  ["mine", ["My work", myWorkPage]],
  ["queues", ["Queues", queuesPage]],
  ["broken", ["Broken items", brokenPage]],
  ["cases", ["Cases", ({ id }) => (id ? casePage(id) : casesPage())]],
  ["insights", ["Insights", insightsPage]],
  ["work", ["Worklists", workPage]],
  ["slas", ["SLAs", slasPage]],
  ["locks", ["Locks", locksPage]],
  ["signals", ["Signals", signalsPage]],
  ["operations", ["Operations", operationsPage]],
  ["application", ["Application", applicationPage]],
  ["people", ["People", peoplePage]],
  ["audit", ["Audit log", auditPage]],
]);
const FLEET_PAGES = ["queues", "signals", "operations"];
const THEMES = ["auto", "light", "dark"];

const root = /** @type {HTMLElement} */ (document.getElementById("root"));
const brand = () => h("a.brand", { href: href("") }, h("img", { src: "assets/icon.svg", alt: "" }), "casework");
const focusHeading = () => root.querySelector("h1")?.focus({ preventScroll: true });

/** @param {Caller} caller */
function identity({ operator, role, tokens }) {
  const rename = () =>
    ask({
      title: "Who is working?",
      body: h(
        "p",
        {},
        "This server has no tokens, so it takes your word. The name goes into history and decides your worklist.",
      ),
      inputs: [{ name: "operator", required: true, value: operator }],
      choices: [
        {
          text: "Use this name",
          look: "primary",
          run: (values) => identify("operator", values.operator.trim()).then(() => ({})),
        },
      ],
    });
  return [
    h("p", {}, h("b", {}, operator), " ", badge(role)),
    tokens ? button("Sign out", () => (messages.clear(), signOut())) : button("Change name", rename),
  ];
}

function themeButton() {
  const theme = (document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto");
  return button(`Theme: ${theme}`, () =>
    localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]),
  );
}

/** @param {Caller} caller */
function shell(caller) {
  const at = route();
  at.page ||= may("admin") ? "queues" : "mine";
  const [title, page] = PAGES.get(at.page) ?? ["Not found", notFound];
  const content = FLEET_PAGES.includes(at.page) && isFleetHidden() ? forAdmins(title) : page(at);
  const alarms = readAlarms();
  const broken = sum(readQueues().data?.items ?? [], (queue) => queue.broken);
  const [namespace, time] = [readFleet().data?.namespace, clock().data];
  document.title = `${alarms.length ? `⚠ ${alarms[0].title} · ` : ""}${at.id || title} · casework`;

  const listed = [...PAGES].filter(([name]) =>
    FLEET_PAGES.includes(name) ? seesFleet() : name !== "people" || may("admin"),
  );
  const links = listed.map(([name, [text]]) =>
    h(
      "a",
      { key: name, href: href(name), "aria-current": name === at.page && "page" },
      text,
      name === "queues" && alarms.length > 0 && badge("!", "bad"),
      name === "broken" && broken > 0 && badge(compact(broken), "bad"),
    ),
  );
  const session = h(
    "div.session",
    {},
    namespace && h("p.faint", {}, `Namespace ${namespace}`),
    time?.manual && h("p.ink-warn", {}, `Manual clock: ${dateTime(time.now)}`),
    identity(caller),
    themeButton(),
  );
  // The Queues page has the whole diagnosis. A live region holds only the titles, as the figures change at each poll.
  const announcement = h("p.unseen", { role: "alert" }, alarms.map((alarm) => alarm.title).join(". "));
  return h(
    "div.shell",
    {},
    button("Skip to content", focusHeading, { class: "skip" }),
    h("header.side", {}, brand(), h("nav", { "aria-label": "Pages" }, links), session),
    h("main", { key: at.path }, at.page !== "queues" && alarms.map(findingNotice), content),
    announcement,
    !isAsking() && toasts(),
  );
}

function notFound() {
  return [heading("Not found", null), empty("There is no such page", link("Go to the first page", href("")))];
}

/** @param {string} title */
function forAdmins(title) {
  const advice = ["It covers the cases of every team. ", link("Go to my work", href("mine"))];
  return [heading(title, null), empty("This page is for admins", advice)];
}

// It brings back the address that was asked for, so it comes before any use of the route.
await returnFromProvider();

let shownPath = route().path;

addEventListener("hashchange", () => {
  const isNewPage = shownPath !== route().path;
  shownPath = route().path;
  closeDialog();
  redraw();
  // Runs after the redraw, which has made the address's filters the controls' defaults.
  queueMicrotask(() => {
    for (const form of root.querySelectorAll("form")) form.reset();
    if (!isNewPage) return;
    scrollTo(0, 0);
    focusHeading();
  });
});

function everything() {
  if (!JSON.rawJSON) {
    return h("main.sign-in", {}, failure("This browser is too old to keep long numbers exact. Use a newer one."));
  }
  const caller = whoami();
  if (mustSignIn()) return signInPage(brand());
  return caller.data
    ? shell(caller.data)
    : h(
        "main.sign-in",
        {},
        loaded(caller, () => null),
      );
}

start(() =>
  steadily(() => {
    paint(root, everything());
    drawDialog();
  }),
);
