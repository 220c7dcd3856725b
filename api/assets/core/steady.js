// Keeps a click from acting on a control that the person was not aiming at.

const CONTROLS = "a, button, summary, input[type=checkbox]";
/** The usual longest pause within a double click, and time enough to see that something has moved. */
const SETTLE_MS = 500;
/** The gap between two controls, in pixels. A smaller move cannot put one where another was. */
const GAP = 6;

/** What a control does, as far as can be seen. @param {Element} control */
const purpose = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;

/** The controls that can be clicked, which are those of the dialog if it is open. */
function survey() {
  const controls = (document.querySelector("dialog[open]") ?? document).querySelectorAll(CONTROLS);
  return new Map(
    [...controls].map((control) => [control, { box: control.getBoundingClientRect(), does: purpose(control) }]),
  );
}

/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();

/** Makes a change to the page. For a moment, the pointer then passes through each control that is new or has moved.
 * @param {() => void} changePage */
export function steadily(changePage) {
  const before = survey();
  changePage();
  for (const [control, { box, does }] of survey()) {
    const old = before.get(control);
    if (old && old.does === does && Math.hypot(box.x - old.box.x, box.y - old.box.y) <= GAP) continue;
    control.toggleAttribute("data-unsettled", true);
    clearTimeout(timers.get(control));
    timers.set(
      control,
      setTimeout(() => control.removeAttribute("data-unsettled"), SETTLE_MS),
    );
  }
}

/** @type {{control?: Element | null, does?: string | null}} */
let clicked = {};

// However slow a double click is, its second half acts only on what its first half did.
addEventListener(
  "click",
  (event) => {
    const control = event.target instanceof Element ? event.target.closest(CONTROLS) : null;
    const does = control && purpose(control);
    if (event.detail <= 1) clicked = { control, does };
    else if (control && (control !== clicked.control || does !== clicked.does)) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

// A held Enter key would press whatever takes the focus next.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
});
