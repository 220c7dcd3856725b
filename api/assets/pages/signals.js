// The signals by key that nobody has taken.

import { h } from "../core/dom.js";
import { plain, readable } from "../core/format.js";
import { filterBar, filterOf } from "../ui/form.js";
import { paged, table } from "../ui/table.js";
import { long } from "../ui/values.js";
import { badge, card, caseLink, empty, heading, nothing, time } from "../ui/widgets.js";

/** @param {KeptSignal} signal */
function state({ offered_to: offeredTo, error }) {
  if (offeredTo) return ["Offered to ", caseLink(offeredTo)];
  return error ? [badge("Refused", "warn"), h("small.faint", {}, readable(error))] : "Nothing waits for it";
}

export function signalsPage() {
  const inputs = [{ name: "signal" }, { name: "key" }];
  const list = (/** @type {KeptSignal[]} */ signals) =>
    table(signals, ({ signal, key, at }, position) => `${signal} ${key} ${at} ${position}`, [
      ["Signal", ({ signal }) => signal, "name"],
      ["Key", ({ key }) => long(key, 80)],
      ["Data", ({ data }) => (data === null ? nothing() : long(plain(data), 80))],
      ["Sent", ({ at, by }) => [time(at), h("small.faint", {}, ` by ${by}`)]],
      ["Expires", (signal) => time(signal.expires_at)],
      ["State", state, "wide"],
    ]);
  const none = empty("No signal is kept", "A signal sent by key is listed until a wait takes it or it expires.");
  return [
    heading("Signals", "Sent by key, and not yet taken by any case"),
    filterBar(inputs),
    card("Oldest first", paged("cursor", "signals", filterOf(inputs), list, none)),
  ];
}
