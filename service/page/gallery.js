// A simulated hand that performs each gesture, with a caption and arrows. A custom gesture has only its name.

import { drawCapsules } from "./capsule-renderer.js";
import { cloneTemplate, createElement, formatLabel, getElement, updateChildren } from "./dom.js";

export const GALLERY_FPS = 15;
const PAUSE_FRAME_COUNT = 8;
const VIEW_MARGIN_MM = 170;
// For each label, the caption and then the SVG path of each arrow, in a 40 x 40 box and mirror view.
const INSTRUCTIONS = new Map(
  Object.entries({
    grab: ["Close the whole hand into a fist", "M5 30V20Q5 8 16 16", "M35 30V20Q35 8 24 16"],
    tap: ["Push toward the camera once", "M35 11a6 6 0 1 1-12 0 6 6 0 1 1 12 0M7 33 20 20"],
    expand: ["Spread the fingers apart", "M17 17 8 8", "M23 17 32 8", "M17 23 8 32", "M23 23 32 32"],
    pinch: ["Bring the fingertips to the thumb", "M5 5 15 15", "M35 5 25 15", "M5 35 15 25", "M35 35 25 25"],
    rotate_clockwise: ["Turn a large knob to the right", "M11 30A13 13 0 1 1 31 28"],
    rotate_counterclockwise: ["Turn a large knob to the left", "M29 30A13 13 0 1 0 9 28"],
    swipe_right: ["Sweep to your right", "M6 20H33"],
    swipe_left: ["Sweep to your left", "M34 20H7"],
    swipe_up: ["Sweep upward", "M20 34V7"],
    swipe_down: ["Sweep downward", "M20 6V33"],
    swipe_x: ["Draw an X in the air", "M8 8 32 32", "M32 8 8 32"],
    swipe_plus: ["Draw a + in the air", "M20 5V34", "M5 20H34"],
    swipe_v: ["Draw a V in the air", "M7 8 20 33 33 9"],
    shake: ["Wave quickly from side to side", "M10 14H33", "M30 26H7"],
  }),
);

let framesByLabel;
let animations = [];

export async function showGallery(labels) {
  framesByLabel ??= new Map(Object.entries(await (await fetch(new URL("gallery.json", import.meta.url))).json()));
  updateChildren(getElement("gallery"), labels, () => {
    animations = [];
    return labels.map(createCard);
  });
}

// Draws each animation at `timeS`, or its middle frame if `timeS` is null.
export function drawGallery(timeS) {
  for (const animation of animations) {
    const { canvas, frames, view } = animation;
    const loopIndex = Math.floor(timeS * GALLERY_FPS) % (frames.length + 2 * PAUSE_FRAME_COUNT);
    const index = timeS === null ? Math.floor(0.6 * frames.length) : loopIndex - PAUSE_FRAME_COUNT;
    const frame = frames[Math.min(Math.max(index, 0), frames.length - 1)];
    if (frame !== animation.drawnFrame) drawCapsules(canvas, (animation.drawnFrame = frame), view);
  }
}

function createCard(label) {
  const card = createElement("li", {}, createElement("b", {}, formatLabel(label)));
  const frames = framesByLabel.get(label);
  if (!frames) return card;
  const [caption, ...arrowPaths] = INSTRUCTIONS.get(label);
  const canvas = createElement("canvas", { width: 240, height: 220, role: "img", ariaLabel: caption });
  const arrows = cloneTemplate("arrow-template");
  for (const pathData of arrowPaths) {
    arrows.appendChild(document.createElementNS(arrows.namespaceURI, "path")).setAttribute("d", pathData);
  }
  card.prepend(arrows, canvas);
  card.append(createElement("small", {}, caption));
  animations.push({ canvas, frames, view: computeView(frames) });
  return card;
}

// Returns a view that contains the end point of every capsule in `frames`.
function computeView(frames) {
  const coordinates = [4, 5].map((column) => frames.flat().map((capsule) => capsule[column]));
  const ranges = coordinates.map((values) => [Math.min(...values), Math.max(...values)]);
  const spanMm = Math.max(...ranges.map(([min, max]) => max - min)) + VIEW_MARGIN_MM;
  return { center: ranges.map(([min, max]) => (min + max) / 2), spanMm };
}
