// The region of interest on the camera image. A drag inside it moves it, and a drag elsewhere draws a new one.

import { getElement } from "./dom.js";

// A smaller rectangle, as a fraction of the image, is taken as an accidental click.
const MIN_REGION_SIZE = 0.05;

const canvas = getElement("picture");
const overlay = getElement("region");
// The depth image's { size, isFlipped }, or null if the stream has none.
let image = null;
let savedRoi = null;
// While dragging: { start, movedBox, box }. A box is [x, y, width, height] as fractions of the displayed image.
let drag = null;

export function setRegionImage(preview) {
  image = preview?.picture ? { size: preview.image_size, isFlipped: preview.flipped } : null;
  drawRegion();
}

export function showRegion(roi) {
  savedRoi = roi;
  drawRegion();
}

export function enableRegionEditor(onChange) {
  canvas.classList.add("editable");
  canvas.onpointerdown = (event) => {
    if (!image || event.button) return;
    const [start, box] = [getPointerPosition(event), getSavedBox()];
    const isInside = box && start.every((value, axis) => value > box[axis] && value < box[axis] + box[axis + 2]);
    drag = { start, movedBox: isInside && box };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return;
    const { start, movedBox } = drag;
    const end = getPointerPosition(event);
    const size = movedBox ? movedBox.slice(2) : end.map((value, axis) => Math.abs(value - start[axis]));
    const corner = end.map((value, axis) =>
      movedBox ? clamp(movedBox[axis] + value - start[axis], 1 - size[axis]) : Math.min(value, start[axis]),
    );
    drag.box = [...corner, ...size];
    drawRegion();
  };
  canvas.onpointerup = canvas.onpointercancel = ({ type }) => {
    if (type === "pointerup" && image && drag?.box?.slice(2).every((size) => size >= MIN_REGION_SIZE)) {
      savedRoi = flipIfNeeded(drag.box).map((value, index) => Math.round(value * image.size[index % 2]));
      onChange(savedRoi);
    }
    drag = null;
    drawRegion();
  };
}

function drawRegion() {
  const box = image && (drag?.box ?? getSavedBox());
  const { style } = overlay;
  overlay.hidden = !box;
  if (box) [style.left, style.top, style.width, style.height] = box.map((fraction) => `${100 * fraction}%`);
}

function getSavedBox() {
  return savedRoi && flipIfNeeded(savedRoi.map((pixels, index) => pixels / image.size[index % 2]));
}

// `roi` is in the camera's own image, and the page shows a mirror view.
function flipIfNeeded([x, y, width, height]) {
  return [image.isFlipped ? 1 - x - width : x, y, width, height];
}

function getPointerPosition({ offsetX, offsetY }) {
  return [clamp(offsetX / canvas.clientWidth, 1), clamp(offsetY / canvas.clientHeight, 1)];
}

function clamp(value, max) {
  return Math.max(Math.min(value, max), 0);
}
