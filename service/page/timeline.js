// Gestures on a time axis, for the live stream and for recordings. style.css turns the seconds into positions.

import { createElement, formatLabel, formatPercent, getElement } from "./dom.js";

const LANE_COUNT = 4;
const HISTORY_S = 3600;
const MAX_ITEM_COUNT = 500;

const liveList = getElement("timeline");
const resumeButton = getElement("resume-timeline");
let addedItemCount = 0;

// A source's clock can restart, so the live timeline uses the page's clock.
export const getPageTimeS = () => Date.now() / 1000;

export function addLiveGesture(gesture) {
  const startS = getPageTimeS() - (gesture.time - gesture.start);
  addLiveItem(createGestureItem(gesture, startS, addedItemCount++, new Date().toLocaleTimeString()));
}

// Marks the interval from `startS` until now, in which gestures may have been missed.
export function addLiveGap(startS) {
  const item = createItem(
    startS,
    getPageTimeS() - startS,
    addedItemCount++,
    "Disconnected ",
    "gestures may be missing",
  );
  item.className = "gap";
  addLiveItem(item);
}

export function clearLiveTimeline() {
  liveList.replaceChildren();
}

// The list is right-to-left, so its scroll offset is 0 at the present. It is paused while it is scrolled back.
export function advanceLiveTimeline() {
  resumeButton.hidden = liveList.scrollLeft > -1;
  if (!resumeButton.hidden) return;
  const nowS = getPageTimeS();
  while (liveList.firstChild?.style.getPropertyValue("--start") < nowS - HISTORY_S) liveList.firstChild.remove();
  liveList.style.setProperty("--origin", nowS);
}

export function showRecordedGestures(list, gestures) {
  const firstStartS = gestures.reduce((minimum, { start }) => Math.min(minimum, start), Infinity);
  // Times that count from an epoch are displayed relative to the first gesture.
  const offsetS = firstStartS > HISTORY_S ? firstStartS : 0;
  const formatTime = ({ time }) => `at ${(time - offsetS).toFixed(1)} s`;
  list.replaceChildren(
    ...gestures.map((gesture, index) => createGestureItem(gesture, gesture.start, index, formatTime(gesture))),
  );
  list.style.setProperty("--origin", firstStartS);
  list.hidden = !gestures.length;
}

function addLiveItem(item) {
  liveList.append(item);
  if (liveList.childElementCount > MAX_ITEM_COUNT) liveList.firstChild.remove();
}

function createGestureItem({ label, confidence, start, end }, startS, index, timeText) {
  return createItem(startS, end - start, index, `${formatLabel(label)} `, `${formatPercent(confidence)} ${timeText}`);
}

function createItem(startS, durationS, index, title, note) {
  const item = createElement("li", {}, title, createElement("small", {}, note));
  item.style.cssText = `--start: ${startS}; --duration: ${durationS}; --lane: ${index % LANE_COUNT}`;
  return item;
}

resumeButton.onclick = () => {
  liveList.scrollLeft = 0;
  liveList.focus();
};
