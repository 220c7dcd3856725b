// What a person has typed into a form and not yet saved. Fields that they have not touched follow the server.

import { INCOMPLETE, startingText } from "./fields.js";

/** @import {Input} from "./fields.js" */
/** @import {Slot} from "../core/kept.js" */
/** A field's text, and what the field held when the person began on it. @typedef {{text: string, from: string}} Edit */

export class Draft {
  /** By the field's name. @type {Map<string, Edit>} */
  #edits;
  #slot;

  /** @param {Slot} [slot] where it outlives the form */
  constructor(slot) {
    this.#slot = slot;
    this.#edits = new Map(slot?.read());
  }

  get isEmpty() {
    return this.#edits.size === 0;
  }

  /** @param {Input} input */
  textOf = (input) => this.#edits.get(input.name)?.text ?? startingText(input);

  /** Whether someone else has changed a field that this person changed too. @param {Input} input */
  clashes(input) {
    const edit = this.#edits.get(input.name);
    return edit !== undefined && ![edit.text, edit.from].includes(startingText(input));
  }

  /** @param {Input} input @param {string} text */
  edit(input, text) {
    this.#edits.set(input.name, { text, from: this.#edits.get(input.name)?.from ?? startingText(input) });
    this.#keep();
  }

  /** Forgets what was typed and then put back, so that it cannot undo another person's change. */
  tidy() {
    for (const [name, { text, from }] of this.#edits) if (text === from) this.#edits.delete(name);
  }

  /** Forgets what has been saved. What was typed during the save stays.
   * @param {Map<string, string>} sent each field's text @param {Input[]} inputs the fields as they are now */
  saved(sent, inputs) {
    for (const [name, { text }] of this.#edits) {
      const input = inputs.find((each) => each.name === name);
      if (text === sent.get(name)) this.#edits.delete(name);
      else if (input) this.#edits.set(name, { text, from: startingText(input) });
    }
    this.#keep();
  }

  discard() {
    this.#edits.clear();
    this.#keep();
  }

  /** Half a date cannot be put back into its control. */
  #keep() {
    const edits = [...this.#edits].filter(([, { text, from }]) => text !== from && text !== INCOMPLETE);
    this.#slot?.write(edits.length ? edits : null);
  }
}
