// Builds the page. Strings only ever become text nodes or attribute values, never markup.

const present = (part) => part || part === 0;

export function el(tag, { style = {}, ...attributes }, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (present(value)) element.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

export const faint = (...children) => el("span", { class: "faint" }, children);
export const empty = (text) => el("p", { class: "empty" }, text);
export const heading = (title, ...more) => el("div", { class: "heading" }, el("h2", {}, title), more);
export const cell = (kind, ...children) => el("td", { class: kind }, children);

export function table(titles, rows) {
  const head = el("tr", {}, titles.map((title) => el("th", {}, title)));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows));
}

// Changes only what differs, so that focus, selected text and scrolling outlast an update.
export function show(id, ...children) {
  update(document.getElementById(id), el("div", {}, children));
}

function update(shown, wanted) {
  const olds = [...shown.childNodes];
  const news = [...wanted.childNodes];
  news.forEach((next, index) => {
    const old = olds[index];
    if (!old) shown.append(next);
    else if (old.isEqualNode(next)) return;
    else if (old.nodeName !== next.nodeName || old.nodeType === Node.TEXT_NODE) old.replaceWith(next);
    else {
      copyAttributes(old, next);
      update(old, next);
    }
  });
  for (const surplus of olds.slice(news.length)) surplus.remove();
}

function copyAttributes(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) {
    if (name === "style") old.style.cssText = value; // The content security policy bars the attribute.
    else old.setAttribute(name, value);
  }
}
