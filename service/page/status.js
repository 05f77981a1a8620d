// The status line in the header.

import { getElement, setText } from "./dom.js";

// A shorter change, such as the missing hand between two rounds of a looping file, is not displayed.
const WARNING_DELAY_MS = 600;
const SOURCE_MESSAGES = {
  waiting: "Waiting for a source. Start one with: handcue publish SOURCE",
  lost: "Source lost. Check the camera and its publisher",
  ended: "The recording has ended",
};
const HAND_MESSAGES = {
  lost: "Raise a hand in front of the camera",
  too_near: "Too near. Move back",
  too_far: "Too far. Move closer",
};

const statusLine = getElement("status");
let pendingWarning, timer;

export function showStreamStatus({ source, hand, too_slow, detail }) {
  if (source !== "live") return showMessage(detail ? `Source ${source}. ${detail}` : SOURCE_MESSAGES[source], "error");
  pendingWarning = too_slow ? "The camera is too slow. It needs 8 frames a second" : HAND_MESSAGES[hand];
  if (!pendingWarning) showMessage("Hand found. Try a gesture", "ok");
  else timer ??= setTimeout(() => showMessage(pendingWarning, "warning"), WARNING_DELAY_MS);
}

export function showMessage(text, severity) {
  clearTimeout(timer);
  timer = undefined;
  setText(statusLine, text);
  statusLine.dataset.severity = severity;
}
