// The list of streams, and the choice among them.

import { getElement, updateChildren } from "./dom.js";
import { pageUrl } from "./token.js";

const picker = getElement("stream");

export let selectedStream = pageUrl.searchParams.get("stream") ?? "camera";

export function enableStreamPicker(onSelect) {
  picker.onchange = () => {
    selectedStream = picker.value;
    pinSelectedStream();
    onSelect();
  };
  showStreams([]);
}

// Lists the selected stream and the live ones. Other names in `streams` may exist only because of a subscriber.
export function showStreams(streams) {
  const liveNames = streams.filter(({ status }) => status.source === "live").map(({ name }) => name);
  const names = [...new Set([selectedStream, ...liveNames])].sort();
  updateChildren(picker, names, () => names.map((name) => new Option(name, name, false, name === selectedStream)));
  if (pageUrl.searchParams.has("stream") || !liveNames.length || liveNames.includes(selectedStream)) return;
  picker.value = liveNames[0];
  picker.onchange();
}

// Writes the selection to the URL. Until it is there, the first live stream is selected automatically.
export function pinSelectedStream() {
  if (pageUrl.searchParams.get("stream") === selectedStream) return;
  pageUrl.searchParams.set("stream", selectedStream);
  history.replaceState(null, "", pageUrl);
}
