// The camera image with each hand's points or landmarks, and the latest gesture over it.

import { formatLabel, getElement, getHandColor } from "./dom.js";

const BOX_MARGIN_PX = 12;
const GESTURE_DISPLAY_MS = 2500;

const canvas = getElement("picture");
const context = canvas.getContext("2d");
let gestureTimer;

export async function decodePicture(dataUrl) {
  const image = Object.assign(new Image(), { src: dataUrl });
  await image.decode();
  return image;
}

// `image` is the decoded picture, or null: a webcam's stream has landmarks only.
export function drawPreview({ image_size, hands, parents, fps, latency_ms }, image) {
  if (image_size) {
    const height = Math.round((canvas.width * image_size[1]) / image_size[0]);
    if (canvas.height !== height) canvas.height = height;
    context.reset();
    if (image) context.drawImage(image, 0, 0, canvas.width, canvas.height);
    for (const hand of hands) drawHand(hand, parents);
    getElement("placeholder").hidden = true;
  } else {
    clearPreview("This stream has no picture. For a depth camera, publish with --send depth");
  }
  getElement("fps").textContent = `${fps.toFixed(0)} fps`;
  getElement("latency").textContent = `${latency_ms.toFixed(1)} ms`;
}

export function clearPreview(reason) {
  context.reset();
  Object.assign(getElement("placeholder"), { hidden: false, textContent: reason });
  getElement("fps").textContent = getElement("latency").textContent = "–";
}

export function showLatestGesture(label) {
  getElement("latest-gesture").textContent = formatLabel(label);
  clearTimeout(gestureTimer);
  if (label) gestureTimer = setTimeout(showLatestGesture, GESTURE_DISPLAY_MS, "");
}

function drawHand({ hand_id, marks }, parents) {
  const xs = marks.map(([x]) => x * canvas.width);
  const ys = marks.map(([, y]) => y * canvas.height);
  const color = getHandColor(hand_id);
  Object.assign(context, { fillStyle: color, strokeStyle: color, lineWidth: 2, font: "bold 18px system-ui" });
  context.beginPath();
  for (const index of marks.keys()) {
    context.fillRect(xs[index] - 2, ys[index] - 2, 4, 4);
    const parentIndex = parents[index] ?? -1;
    if (parentIndex < 0) continue;
    context.moveTo(xs[index], ys[index]);
    context.lineTo(xs[parentIndex], ys[parentIndex]);
  }
  const [left, top] = [Math.min(...xs) - BOX_MARGIN_PX, Math.min(...ys) - BOX_MARGIN_PX];
  context.roundRect(left, top, Math.max(...xs) + BOX_MARGIN_PX - left, Math.max(...ys) + BOX_MARGIN_PX - top, 8);
  context.stroke();
  context.fillText(`Hand ${hand_id}`, left, top - 6);
}
