// Builds elements. Strings become text nodes, so a name from the data is never read as markup.

export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (value != null) node.setAttribute(name, value);
    }
  }
  return fill(node, children);
}

/** Keyboard focus inside `node` passes to the like element among the new children. */
export function fill(node, ...children) {
  const focus = focusKey(node);
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  refocus(node, focus);
  return node;
}

const keyOf = (control) =>
  [
    control.tagName,
    control.getAttribute("href") ?? control.getAttribute("aria-label") ?? control.textContent,
  ].join(" ");

/** What tells the focused control within `node` from the others. Null if the focus is elsewhere. */
export function focusKey(node) {
  const control = document.activeElement;
  return control !== node && node.contains(control) ? keyOf(control) : null;
}

export function refocus(node, key) {
  if (!key) return;
  const controls = [...node.querySelectorAll("a, button, input, select")];
  controls.find((control) => keyOf(control) === key)?.focus({ preventScroll: true });
}

export function card(title, controls, ...body) {
  return el("section.card", el("header", el("h2", title), controls), body);
}

export function tile(label, value, note, tone) {
  const figure = el(tone ? `div.value.${tone}` : "div.value", value);
  return el("div.tile", el("div.label", label), figure, el("div.note", note));
}

export const notice = (...text) => el("p.notice", text);
export const empty = (...text) => el("p.empty", text);

/** Buttons of which one is pressed. `options` is a list of [value, label]. */
export function choice(label, options, chosen, choose) {
  const group = el("div.choice", { role: "group", "aria-label": label });
  group.press = (pressed) =>
    options.forEach(([value], i) =>
      group.children[i].setAttribute("aria-pressed", value === pressed),
    );
  const button = ([value, text]) => {
    const onclick = () => {
      group.press(value);
      choose(value);
    };
    return el("button", { onclick }, text);
  };
  fill(group, options.map(button)).press(chosen);
  return group;
}

/** As `choice`, but a drop-down list. Its values are strings. */
export function dropDown(label, options, chosen, choose) {
  const option = ([value, text]) =>
    el("option", { value, selected: value === chosen ? "" : null }, text);
  const onchange = ({ target }) => choose(target.value);
  return el("select", { "aria-label": label, onchange }, options.map(option));
}

/** A column is {title, cell, classes, hint, sorted}. A click on a row follows the row's first link. */
export function table(columns, rows) {
  const classes = (column) => (column.classes ? `.${column.classes}` : "");
  const heading = (c) =>
    el(`th${classes(c)}`, { scope: "col", title: c.hint, "aria-sort": c.sorted }, c.title);
  const follow = (click) => {
    if (!click.target.closest("a") && !getSelection().toString())
      click.currentTarget.querySelector("a")?.click();
  };
  const line = (row) =>
    el(
      "tr",
      { onclick: follow },
      columns.map((c) => el(`td${classes(c)}`, c.cell(row))),
    );
  return el(
    "div.scroll",
    el("table", el("thead", el("tr", columns.map(heading))), el("tbody", rows.map(line))),
  );
}
