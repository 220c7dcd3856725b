// The locks that people hold.

import { releaseButton } from "../case/locks.js";
import { may } from "../core/session.js";
import { filterBar, filterOf } from "../ui/form.js";
import { paged, table } from "../ui/table.js";
import { card, caseLink, empty, heading, time } from "../ui/widgets.js";

export function locksPage() {
  const inputs = [{ name: "operator" }];
  const list = (/** @type {HeldLock[]} */ locks) =>
    table(locks, (lock) => lock.case, [
      ["Case", (lock) => caseLink(lock.case), "name"],
      ["Held by", (lock) => lock.operator],
      ["Expires", (lock) => time(lock.expires_at)],
      may("operator") && ["Actions", (lock) => releaseButton(lock.case, lock.operator), "actions"],
    ]);
  return [
    heading("Locks", "While a person holds a case, its background work waits and others cannot change it"),
    filterBar(inputs),
    card("First to expire first", paged("cursor", "locks", filterOf(inputs), list, empty("No locks are held"))),
  ];
}
