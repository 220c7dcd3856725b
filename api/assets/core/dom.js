// The only code that writes to the document. Pages describe what they want with `h`; `paint` changes only what
// differs, so polling leaves focus, selection, scroll positions and half-typed input alone. Strings are always text.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props */
/** @typedef {{tag: string, props: Props, children: Spec[], text?: string, node?: Element | Text}} Spec */
/** @typedef {Spec | string | number | false | null | undefined | Children} Child */
/** @typedef {{length: number, [at: number]: Child} & Iterable<unknown>} Children */

const SVG = "http://www.w3.org/2000/svg";

/**
 * Describes an element. `key` tells siblings apart, `onclick` and the like take functions, and `checked` is kept in
 * step; other props are attributes. So a control's `value` is only its default. Its `text` replaces what was typed,
 * each time that the prop changes.
 * @param {string} selector a tag with classes, such as `td.number`
 * @param {Props} props
 * @param {...Child} children
 * @returns {Spec}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: specs(children) };
}

/**
 * Each child without a key is known by its place in the source, so one that comes and goes disturbs no sibling.
 * @param {Child} child
 * @returns {Spec[]}
 */
function specs(child, place = "") {
  if (child === null || child === undefined || child === false) return [];
  if (typeof child !== "object") return [{ tag: "", props: { key: place }, children: [], text: String(child) }];
  if ("tag" in child) return [{ ...child, props: { ...child.props, key: child.props.key ?? place } }];
  return Array.from(child).flatMap((each, at) => specs(/** @type {Child} */ (each), `${place}/${at}`));
}

/** @type {WeakMap<Element, Spec[]>} */
const painted = new WeakMap();

/** Makes an element's content match a description. @param {Element} root @param {Child} content */
export function paint(root, content) {
  const focused = document.activeElement;
  fill(root, specs(content));
  // A row that changes places is taken out and put back, which drops its focus.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {Spec[]} children */
function fill(parent, children) {
  const identity = (/** @type {Spec} */ spec) => `${spec.tag} ${spec.props.key}`;
  const before = painted.get(parent) ?? [];
  const reusable = new Map(before.map((spec) => [identity(spec), spec]));
  const now = children.map((spec) => {
    const old = reusable.get(identity(spec));
    reusable.delete(identity(spec));
    return { ...spec, node: update(parent, spec, old) };
  });
  const kept = new Set(now.map((spec) => spec.node));
  for (const { node } of before) if (node && !kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const { node } of now) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  painted.set(parent, now);
}

/** @param {Element} parent @param {Spec} spec @param {Spec | undefined} old */
function update(parent, spec, old) {
  const node = old?.node ?? create(parent, spec.tag);
  if (node instanceof Text) {
    if (spec.text !== old?.text) node.data = spec.text ?? "";
    return node;
  }
  for (const name of Object.keys({ ...old?.props, ...spec.props })) {
    const value = spec.props[name];
    if (name === "key" || name === "text" || value === old?.props[name]) continue;
    if (name.startsWith("on") || name === "checked") Reflect.set(node, name, value);
    else if (value === null || value === undefined || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : String(value));
  }
  fill(node, spec.children);
  const { text } = spec.props;
  // Setting the text that it holds already would move the caret, and wipe half a date.
  if (text !== old?.props.text && text !== Reflect.get(node, "value")) Reflect.set(node, "value", text);
  return node;
}

/** @param {Element} parent @param {string} tag */
function create(parent, tag) {
  if (!tag) return new Text();
  const isDrawing = tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag);
}
