// The one modal form. The browser's `dialog` keeps the focus inside it and gives it back afterwards.

import { ApiError, messageOf } from "../core/api.js";
import { h, paint } from "../core/dom.js";
import { dateTime, readable } from "../core/format.js";
import { redraw } from "../core/live.js";
import { patiently, tell } from "../core/messages.js";
import { go } from "../core/route.js";
import { steadily } from "../core/steady.js";
import { Draft } from "./draft.js";
import { INCOMPLETE, labelOf, readFields, startingText } from "./fields.js";
import { control, filePicker, textIn } from "./form.js";
import { button, toasts } from "./widgets.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Input} from "./fields.js" */
/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} [subject] what it is about, if the title does not say
 * @property {Child} [body]
 * @property {Input[]} [inputs]
 * @property {Choice[]} choices Enter takes one only if there is no other
 * @property {import("../core/kept.js").Slot} [draft] where to keep what is typed until it is saved
 * @property {Hold} [hold] it lasts while the questions that have it follow one another
 */
/** Something that a question keeps from others, such as a lock. @typedef {{letGo: () => void}} Hold */
/**
 * @typedef {object} Choice
 * @property {string} text
 * @property {(values: Record<string, any>, changes: Record<string, any>) => Promise<Outcome>} run
 * @property {"primary" | "danger"} [look]
 * @property {boolean} [isPartial] required fields may be blank
 * @property {boolean} [keepsOpen] the form stays, so the person may go on typing while it runs
 * @property {boolean} [changesNothing] so it can still be cancelled while it runs
 */
/**
 * @typedef {object} Outcome
 * @property {string} [said] what was done
 * @property {import("../core/messages.js").Tone} [tone] of `said`
 * @property {Child} [refusal] why nothing was done
 * @property {Map<string, string>} [faults] or what is wrong, by field
 * @property {Question} [next] what to show now; under the same title, it keeps what was typed
 * @property {string} [address] where to go now
 */
/**
 * @typedef {object} Open
 * @property {Question} question
 * @property {Draft} draft
 * @property {number} serial
 * @property {Outcome} outcome of the last choice
 * @property {boolean} isRestored
 * @property {Pick<Choice, "keepsOpen" | "changesNothing">} [running] a choice, or an upload
 * @property {Input} [uploading]
 * @property {boolean} [needsFocus]
 */

const element = document.body.appendChild(document.createElement("dialog"));
element.setAttribute("aria-labelledby", "dialog-title");

/** @type {Open | null} */
let open = null;
/** Counts the times that the person has turned to something else. */
let serial = 0;

export const isAsking = () => open !== null;

/** @param {Question} question */
const nameOf = ({ title, subject }) => (subject ? `${title} (${subject})` : title);

/** A request that is under way keeps the hold until it ends. @param {Open | null} next */
function show(next) {
  if (open && !open.running && open.question.hold !== next?.question.hold) open.question.hold?.letGo();
  open = next;
  redraw();
}

/** Opens a dialog, or replaces the one that is open. @param {Question} question @param {Outcome} outcome */
export function ask(question, outcome = {}) {
  const draft = new Draft(question.draft);
  show({ question, draft, serial: ++serial, outcome, isRestored: !draft.isEmpty, needsFocus: true });
}

/** Asks a question that takes a request to prepare, unless the person has turned to something else by then.
 * @param {Promise<Question | undefined>} preparing */
export async function askWhenReady(preparing) {
  const awaited = ++serial;
  const question = await patiently(preparing);
  if (question && serial === awaited) ask(question);
  else question?.hold?.letGo();
}

export function closeDialog() {
  if (open?.running && !open.running.changesNothing) {
    tell(`${nameOf(open.question)}: it was already sent, so closing does not stop it.`, "info");
  }
  serial++;
  show(null);
}

element.oncancel = (event) => {
  event.preventDefault();
  closeDialog();
};
// A second Esc closes it whatever `oncancel` does.
element.onclose = () => open && !element.open && closeDialog();

/** Puts each of the server's errors beside its field, if the form has that field. @param {unknown} error @param {Input[]} inputs @returns {Outcome} */
function refused(error, inputs) {
  const [faults, rest] = [new Map(), /** @type {string[]} */ ([])];
  for (const { field, message } of error instanceof ApiError ? error.errors : []) {
    const own = inputs.find(({ name }) => `.${field}`.endsWith(`.${name}`));
    const input = own ?? inputs.find(({ name }) => field.startsWith(`${name}.`));
    const text = own ? readable(message) : `${field}: ${readable(message)}`;
    if (input) faults.set(input.name, [faults.get(input.name), text].filter(Boolean).join(" "));
    else rest.push(text);
  }
  return { faults, refusal: rest.join(" ") || (!faults.size && messageOf(error)) };
}

/** @param {Outcome} outcome */
const isRefused = ({ refusal, faults }) => Boolean(refusal || faults?.size);

/** @param {Open} asked @param {Choice} choice @param {HTMLFormElement} form */
async function submit(asked, choice, form) {
  const { question, draft } = asked;
  const { inputs = [] } = question;
  if (asked.running) return;
  // The browser does not report each edit of a date that is incomplete.
  for (const input of inputs) {
    const text = textIn(form, input);
    if ([text, draft.textOf(input)].includes(INCOMPLETE)) draft.edit(input, text);
  }
  const { values, changes, faults } = readFields(inputs, draft.textOf, choice.isPartial);
  if (faults.size) return proceed(asked, { faults });

  const sent = new Map(inputs.map((input) => [input.name, draft.textOf(input)]));
  Object.assign(asked, { running: choice, outcome: {}, isRestored: false });
  redraw();
  const outcome = await choice.run(values, changes).catch((error) => refused(error, inputs));
  asked.running = undefined;
  // The form may have been closed and opened again meanwhile, with more typed into it.
  if (!isRefused(outcome)) (open === asked ? draft : new Draft(question.draft)).saved(sent, outcome.next?.inputs ?? []);
  if (open === asked) return proceed(asked, outcome);
  question.hold?.letGo();
  if (!choice.changesNothing) report(question, outcome);
}

/** Stores a file and chooses it. The form cannot be sent meanwhile. @param {Open} asked @param {Input} input @param {File} file */
async function upload(asked, input, file) {
  if (asked.running || !input.files) return;
  Object.assign(asked, { running: { keepsOpen: true }, uploading: input });
  const faults = new Map(asked.outcome.faults);
  faults.delete(input.name);
  asked.outcome = { faults };
  redraw();
  try {
    const name = await input.files.add(file);
    (open === asked ? asked.draft : new Draft(asked.question.draft)).edit(input, name);
  } catch (error) {
    faults.set(input.name, messageOf(error));
    if (open !== asked) tell(messageOf(error), "bad");
  }
  Object.assign(asked, { running: undefined, uploading: undefined });
  if (open !== asked) asked.question.hold?.letGo();
  redraw();
}

/** @param {Open} asked @param {Outcome} outcome */
function proceed(asked, outcome) {
  const { next = isRefused(outcome) ? asked.question : undefined, said, tone, address } = outcome;
  if (next?.title === asked.question.title) {
    asked.draft.tidy();
    Object.assign(asked, { question: next, outcome, needsFocus: isRefused(outcome) });
    return redraw();
  }
  if (next) return ask(next, isRefused(outcome) ? outcome : {});
  closeDialog();
  if (said) tell(said, tone);
  if (address) go(address);
}

/** Tells how it went to someone who has closed the dialog. @param {Question} question @param {Outcome} outcome */
function report(question, outcome) {
  const [name, { inputs = [] }, { said, next, tone, refusal, faults }] = [nameOf(question), question, outcome];
  if (!isRefused(outcome)) return tell(said && !next ? said : `${name}: ${said ?? "done."}`, tone);
  const fault = (/** @type {Input} */ input) =>
    faults?.has(input.name) && ` ${labelOf(input)}: ${faults.get(input.name)}`;
  tell([h("b", {}, `${name}: `), refusal, inputs.map(fault)], "bad");
}

const draw = () => steadily(drawDialog);

/** @param {Open} asked @param {Input} input */
function field(asked, input) {
  const { draft, outcome, running } = asked;
  const oninput = (/** @type {{currentTarget: {form: HTMLFormElement}}} */ { currentTarget }) => {
    draft.edit(input, textIn(currentTarget.form, input));
    outcome.faults?.delete(input.name);
    outcome.said = undefined;
    draw();
  };
  const start = startingText(input);
  const theirs = start ? `“${input.type === "time" ? dateTime(start) : start}”` : "blank";
  return control(input, "dialog", {
    text: draft.textOf(input),
    fault: outcome.faults?.get(input.name),
    warning: draft.clashes(input)
      ? `This was changed to ${theirs} after you began. Yours would replace that.`
      : undefined,
    isFrozen: running && !running.keepsOpen,
    oninput,
    beside:
      input.files &&
      filePicker(asked.uploading === input ? "Uploading…" : "Upload", (file) => upload(asked, input, file), {
        name: `Upload a file as ${labelOf(input)}`,
        isBusy: Boolean(running),
      }),
  });
}

/** @param {Open} asked */
function form(asked) {
  const { question, draft, outcome, running, isRestored } = asked;
  const { title, body, inputs = [], choices } = question;
  const isOnly = choices.length === 1;
  const onsubmit = (/** @type {SubmitEvent & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    if (isOnly) submit(asked, choices[0], event.currentTarget);
  };
  const buttons = choices.map((choice) => {
    const onclick = (/** @type {{currentTarget: {form: HTMLFormElement}}} */ { currentTarget }) =>
      submit(asked, choice, currentTarget.form);
    const kind = isOnly ? { type: "submit" } : { type: "button", onclick };
    return h("button", { ...kind, class: choice.look, "aria-busy": running && "true" }, choice.text);
  });
  const discard = () => {
    draft.discard();
    Object.assign(asked, { outcome: {}, isRestored: false });
  };
  const canCancel = running ? running.changesNothing : choices.length > 0 && !outcome.said;
  return h(
    "form",
    { key: asked.serial, novalidate: true, onsubmit },
    h("h2", { id: "dialog-title" }, title),
    body,
    isRestored && h("p.notice.info.restored", {}, "Your draft is restored.", button("Discard draft", discard)),
    inputs.map((input) => field(asked, input)),
    outcome.refusal && h("div.notice.bad.refusal", { role: "alert", tabindex: -1 }, outcome.refusal),
    h(
      "footer.controls",
      {},
      // New buttons after a refusal, so that the rest of a double click does not overrule it.
      h("span.controls", { key: outcome.refusal ? "again" : "first" }, buttons),
      h("span.ink-good", { role: "status" }, outcome.said),
      button(canCancel ? "Cancel" : "Close", closeDialog, { class: "leave" }),
    ),
  );
}

export function drawDialog() {
  // The page behind a dialog takes no clicks, so the dialog shows the messages.
  paint(element, open && [form(open), toasts()]);
  if (!open) return element.close();
  if (!element.open) element.showModal();
  if (!open.needsFocus) return;
  open.needsFocus = false;
  // With nothing to fill in, the focus goes to Cancel, so that a stray Enter confirms nothing.
  const places = [".refusal", "[aria-invalid]", "input, select, textarea", ".leave"];
  const target = places.map((place) => element.querySelector(place)).find((found) => found instanceof HTMLElement);
  target?.focus();
  if (isRefused(open.outcome)) (target?.closest(".field") ?? target)?.scrollIntoView({ block: "nearest" });
}
