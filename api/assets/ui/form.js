// Form controls, and the filters that live in the address.

import { h } from "../core/dom.js";
import { plain } from "../core/format.js";
import { redraw } from "../core/live.js";
import { go, href, route } from "../core/route.js";
import { INCOMPLETE, choicesOf, isJson, labelOf, readFields, startingText } from "./fields.js";

/** @import {Input} from "./fields.js" */

/** A number is typed as text: the browser's own control follows the wheel, and drops commas without a word. */
const CONTROLS = {
  date: { type: "date", max: "9999-12-31" },
  time: { type: "datetime-local", max: "9999-12-31T23:59:59", step: 1 },
  password: { type: "password" },
};

/** A control's name hides the form's own member of that name, such as `remove`. @param {Input} input */
const controlName = (input) => `:${input.name}`;

/** What a field's control holds. @param {HTMLFormElement} form @param {Input} input */
export function textIn(form, input) {
  const { value, validity } = /** @type {HTMLInputElement} */ (form.elements.namedItem(controlName(input)));
  return validity.badInput ? INCOMPLETE : value;
}

/** A button that asks for a local file.
 * @param {string} text @param {(file: File) => unknown} take @param {{name?: string, isBusy?: boolean}} state */
export function filePicker(text, take, { name = text, isBusy } = {}) {
  const onchange = (/** @type {{currentTarget: HTMLInputElement}} */ { currentTarget }) => {
    const [file] = currentTarget.files ?? [];
    // So that choosing the same file again is a change too.
    currentTarget.value = "";
    if (file) take(file);
  };
  const onclick = (/** @type {{currentTarget: {nextSibling: HTMLElement}}} */ { currentTarget }) =>
    isBusy || currentTarget.nextSibling.click();
  return [
    h("button", { type: "button", onclick, "aria-label": name, "aria-busy": isBusy && "true" }, text),
    h("input", { type: "file", hidden: true, onchange }),
  ];
}

/**
 * @param {Input} input @param {string} form tells apart the ids of forms that are shown together
 * @param {{text?: string, fault?: string, isRefused?: boolean, warning?: string, isFrozen?: boolean, oninput?: (event: any) => void, beside?: import("../core/dom.js").Child}} state
 */
export function control(
  input,
  form,
  { text = startingText(input), fault, isRefused, warning, isFrozen, oninput, beside } = {},
) {
  const { name, type = "text", required, suggestions } = input;
  const [id, choices] = [`${form}-${encodeURIComponent(name)}`, choicesOf(input)];
  const hint = input.hint ?? (type === "time" ? `In ${Intl.DateTimeFormat().resolvedOptions().timeZone} time.` : "");
  const start = startingText(input);
  const shared = {
    id,
    name: controlName(input),
    text: text === INCOMPLETE ? "" : text,
    oninput,
    "aria-required": required && "true",
    "aria-invalid": (fault || isRefused) && "true",
    "aria-describedby": `${id}-notes`,
  };
  const option = (/** @type {unknown} */ choice) => {
    const words = typeof choice === "boolean" ? (choice ? "Yes" : "No") : plain(choice);
    return h("option", { key: plain(choice), value: plain(choice), selected: plain(choice) === start }, words);
  };
  const typed = { ...shared, readonly: isFrozen, autocomplete: "off", placeholder: input.example };
  const element = choices
    ? h(
        "select",
        { ...shared, onchange: oninput, disabled: isFrozen },
        h("option", { value: "" }, input.blank ?? "Choose…"),
        choices.map(option),
      )
    : type === "textarea" || isJson(input) || `${start}${text}`.includes("\n")
      ? h(
          "textarea",
          { ...typed, rows: 6, ...(type === "textarea" ? { class: "prose" } : { spellcheck: "false" }) },
          start,
        )
      : h("input", {
          ...typed,
          value: start,
          type: "text",
          ...Reflect.get(CONTROLS, type),
          list: suggestions && `${id}-list`,
        });
  return h(
    "div.field",
    { key: name },
    h("label", { for: id }, labelOf(input), required && h("span.ink-bad", { "aria-hidden": "true" }, " *")),
    beside ? h("div.beside", {}, element, beside) : element,
    suggestions && h("datalist", { id: `${id}-list` }, suggestions.map(option)),
    h(
      "div",
      { id: `${id}-notes` },
      fault && h("small.ink-bad", { role: "alert" }, fault),
      warning && h("small.ink-warn", {}, warning),
      hint && h("small.faint", {}, hint),
    ),
  );
}

/** The parameters of the address that belong to some filters. @param {Input[]} inputs */
export const filterOf = (inputs) =>
  Object.fromEntries(
    Object.entries(route().query).filter(([name, value]) => value && inputs.some((input) => input.name === name)),
  );

/** What was wrong with the filters when they were last submitted. @type {Map<string, string>} */
let filterFaults = new Map();
addEventListener("hashchange", () => filterFaults.clear());

/** @param {Input[]} filters @param {Record<string, string>} kept other parameters
 * @param {string} [refused] the filter that the server would not take */
export function filterBar(filters, kept = {}, refused = undefined) {
  const { path, query } = route();
  const inputs = filters.map((input) => ({ blank: "Any", hint: "", ...input, value: query[input.name] }));
  const onsubmit = (/** @type {SubmitEvent & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const { changes, faults } = readFields(inputs, (input) => textIn(event.currentTarget, input));
    const changed = Object.entries(changes).map(([name, value]) => [name, String(value ?? "").trim()]);
    filterFaults = faults;
    if (!faults.size) go(href(path, { ...kept, ...filterOf(inputs), ...Object.fromEntries(changed) }));
    redraw();
  };
  return h(
    "form.filters",
    { role: "search", novalidate: true, onsubmit },
    inputs.map((input) =>
      control(input, "filter", { fault: filterFaults.get(input.name), isRefused: input.name === refused }),
    ),
    h(
      "div.controls",
      {},
      h("button", { type: "submit" }, "Filter"),
      Object.keys(filterOf(inputs)).length > 0 && h("a", { href: href(path, kept) }, "Clear"),
    ),
  );
}
