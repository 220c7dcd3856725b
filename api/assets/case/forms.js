// The forms of the verbs that are the same for one case and for many.

/**
 * @typedef {object} Form
 * @property {string} text
 * @property {string} effect
 * @property {import("../ui/fields.js").Input[]} [inputs]
 * @property {(values: Record<string, any>) => object} [body] by default the values themselves
 * @property {"danger"} [look]
 */

/**
 * @param {string[]} stages @param {{status?: string, signals?: string[], tickets?: string[]}} known of one case
 * @returns {Record<string, Form>}
 */
export function commonForms(stages, { status, signals, tickets } = {}) {
  const outcomes = ["Resolved-Completed", "Resolved-Rejected", "Resolved-Withdrawn"];
  return {
    update: {
      text: "Update data",
      effect: "Members that you give replace the case's own, null removes one, and the rest stay.",
      inputs: [{ name: "data", label: "JSON merge patch", type: "object", required: true }],
    },
    attach: {
      text: "Attach",
      effect: "The case keeps a reference to a document, not the document.",
      inputs: [
        { name: "name", required: true },
        { name: "url", label: "URL", required: true },
      ],
    },
    dependencies: {
      text: "Add dependency",
      effect: "This case then waits for that one to be resolved too.",
      inputs: [
        { name: "case", required: true },
        { name: "status", hint: "Blank for any resolution." },
      ],
      body: (values) => ({ add: [values.status ? values : values.case] }),
    },
    signal: {
      text: "Send signal",
      effect: "It ends a wait for that signal, now or when the case gets there.",
      inputs: [
        { name: "signal", required: true, suggestions: signals },
        { name: "data", type: "json" },
      ],
    },
    "set-status": {
      text: "Set status",
      effect: "Its flows go on as they are.",
      inputs: [{ name: "status", required: true, value: status }],
    },
    "change-stage": {
      text: "Change stage",
      effect: "The flows of the present stage are cancelled, with their assignments.",
      inputs: [{ name: "stage", required: true, choices: stages }],
    },
    "raise-ticket": {
      text: "Raise ticket",
      effect: "Each flow with a step for this ticket drops what it is doing and goes on there.",
      inputs: [{ name: "ticket", required: true, suggestions: tickets }],
    },
    resolve: {
      text: "Resolve",
      effect: "Its flows and SLAs are cancelled. It can be reopened.",
      inputs: [
        { name: "status", required: true, suggestions: outcomes },
        {
          name: "children",
          label: "Open children",
          choices: ["leave", "cascade"],
          value: "leave",
          hint: "Cascade withdraws every open descendant.",
        },
      ],
      look: "danger",
    },
    reopen: {
      text: "Reopen",
      effect: "Its status becomes Open and its SLA starts again.",
      inputs: [{ name: "stage", choices: stages, blank: "The last one" }],
    },
  };
}
