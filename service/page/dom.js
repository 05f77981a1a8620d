// Helpers for building elements and formatting values.

const HAND_COLORS = ["#f472b6", "#14c4ab", "#ff9440", "#6ea8ff"];

export const getElement = (id) => document.getElementById(id);
export const cloneTemplate = (id) => getElement(id).content.firstElementChild.cloneNode(true);
export const formatLabel = (label) => label.replaceAll("_", " ");
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const getHandColor = (handId) => HAND_COLORS[handId % HAND_COLORS.length];

// Strings in `children` become text nodes, never markup.
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves equal text alone, which a screen reader would otherwise repeat.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Calls `createChildren` only if `key` has changed, so that periodic updates keep the focus and open menus.
export function updateChildren(parent, key, createChildren) {
  const serializedKey = JSON.stringify(key);
  if (parent.dataset.key === serializedKey) return;
  parent.dataset.key = serializedKey;
  parent.replaceChildren(...createChildren());
}
