// A card for each tracked hand, with the model's input and the pose, and each hand's pointer on a small screen.

import { drawCapsules } from "./capsule-renderer.js";
import { createElement, formatLabel, getElement, getHandColor } from "./dom.js";

const POINT_RADIUS_MM = 4;
const VIEW_SPAN_MM = 300;

const viewsByHandId = new Map();

export function showHands(hands) {
  for (const [handId, { card, pointer }] of viewsByHandId) {
    if (hands.some((hand) => hand.hand_id === handId)) continue;
    card.remove();
    pointer.remove();
    viewsByHandId.delete(handId);
  }
  for (const hand of hands) {
    const { card, pointer } = getOrCreateHandView(hand.hand_id);
    card.classList.toggle("disengaged", !hand.engaged);
    pointer.classList.toggle("pressed", hand.pressed);
    pointer.hidden = !hand.engaged;
    pointer.style.setProperty("--progress", hand.progress);
    [pointer.style.left, pointer.style.top] = hand.pointer.map((fraction) => `${100 * fraction}%`);
  }
}

export function showPose({ hand_id, label }) {
  const view = label ? getOrCreateHandView(hand_id) : viewsByHandId.get(hand_id);
  if (view) view.pose.textContent = formatLabel(label ?? "");
}

// Draws each hand's points, or its joints connected by `parents`, turned by `yaw` radians.
export function drawModelInputs({ hands, parents }, yaw) {
  for (const { hand_id, points_m } of hands.filter((hand) => viewsByHandId.has(hand.hand_id))) {
    const points = points_m.map((point) => [...point.map((metres) => 1000 * metres), POINT_RADIUS_MM]);
    const capsules = points.map((point, index) => [...point, ...(points[parents[index]] ?? point)]);
    drawCapsules(viewsByHandId.get(hand_id).canvas, capsules, { yaw, spanMm: VIEW_SPAN_MM });
  }
}

function getOrCreateHandView(handId) {
  if (viewsByHandId.has(handId)) return viewsByHandId.get(handId);
  const canvas = createElement("canvas", { width: 360, height: 360, role: "img", ariaLabel: "The model's input" });
  const pose = createElement("span", { className: "pose" });
  const card = createElement("li", {}, canvas, createElement("b", {}, `Hand ${handId}`), pose);
  const pointer = createElement("span", { hidden: true }, String(handId));
  card.style.color = pointer.style.color = getHandColor(handId);
  getElement("hands").append(card);
  getElement("pointers").append(pointer);
  return viewsByHandId.set(handId, { card, canvas, pose, pointer }).get(handId);
}
