// My work: this person's tasks, and the workbaskets from which they take more.

import { assignmentTable } from "../case/assignments.js";
import { distinct } from "../core/format.js";
import { href } from "../core/route.js";
import { may, me, whoami } from "../core/session.js";
import { paged, sliced, table } from "../ui/table.js";
import { card, count, empty, heading, link, loaded } from "../ui/widgets.js";
import { nextButton, readWorkbaskets } from "./work.js";

/** @param {Workbasket[]} workbaskets */
const workbasketTable = (workbaskets) =>
  table(workbaskets, ({ name }) => name, [
    ["Workbasket", ({ name }) => link(name, href("work", { workbasket: name })), "name"],
    ["Waiting", (workbasket) => count(workbasket.count), "number"],
    may("operator") && [
      "Actions",
      ({ name, count }) => count > 0 && nextButton("Get next", name, { "aria-label": `Get next from ${name}` }),
      "actions",
    ],
  ]);

/** Those of the person's teams come first, and are shown although they are empty. @param {Page<Workbasket>} inUse */
function workbasketList({ items }) {
  const counts = new Map(items.map(({ name, count }) => [name, count]));
  const names = new Set([...distinct(whoami().data?.workbaskets ?? []), ...counts.keys()]);
  const all = [...names].map((name) => ({ name, count: counts.get(name) ?? 0 }));
  return all.length ? sliced("workbaskets", all, workbasketTable) : empty("Nothing is waiting");
}

export function myWorkPage() {
  const teams = whoami().data?.teams ?? [];
  const none = empty("You have no tasks", may("operator") && "“Get next” takes the most urgent from your workbaskets.");
  const tasks = paged("cursor", "assignments", { operator: me() }, (items) => assignmentTable(items), none);
  return [
    heading(
      "My work",
      teams.length ? `${me()}, in ${teams.join(", ")}` : me(),
      may("operator") && nextButton("Get next", undefined, { class: "primary" }),
    ),
    card("My tasks", tasks),
    card("Workbaskets", loaded(readWorkbaskets(), workbasketList)),
  ];
}
