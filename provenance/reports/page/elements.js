"use strict";

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);

const whole = (number) => number.toLocaleString("en");
const rounded = (number) => number.toLocaleString("en", { maximumSignificantDigits: 2 });
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

// Strings become text nodes, so nothing from a repository is ever read as markup.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

function button(label, attributes, action) {
  const made = element("button", attributes, label);
  made.addEventListener("click", () => action(made));
  return made;
}

function showList(selector, texts) {
  find(selector).hidden = !texts.length;
  find(`${selector} ul`).replaceWith(
    element(
      "ul",
      {},
      texts.map((it) => element("li", {}, it)),
    ),
  );
}
