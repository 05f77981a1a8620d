// The controls for a stream's settings. Each change is sent at once, and the controls then show the server's values.

import { getElement, setText } from "./dom.js";
import { enableRegionEditor, showRegion } from "./region-editor.js";

const form = getElement("settings");
const { near, far, tilt, threshold, roi } = form.elements;
const listLabelCheckboxes = () => [...getElement("scores").querySelectorAll("input")];

export class SettingsPanel {
  #client;
  #stream;
  #defaultThreshold;
  #labelThresholds = {};
  // Requests run in order, and changes made during one are merged into the next.
  #requestQueue = Promise.resolve();
  #pendingChanges = null;

  constructor(client) {
    this.#client = client;
    const sendChanges = (changes) => this.#sendChanges(changes);
    near.oninput = far.oninput = () => sendChanges({ range_m: [near.valueAsNumber, far.valueAsNumber] });
    tilt.oninput = () => sendChanges({ tilt: tilt.valueAsNumber });
    threshold.oninput = () => sendChanges({ threshold: { ...this.#labelThresholds, "*": threshold.valueAsNumber } });
    roi.onchange = () => sendChanges({ roi: roi.value || null });
    getElement("clear-region").onclick = () => sendChanges({ roi: null });
    getElement("reset-settings").onclick = () => this.#enqueueWrite((stream) => client.resetSettings(stream));
    getElement("scores").onchange = () =>
      sendChanges({ labels: listLabelCheckboxes().flatMap(({ checked, value }) => (checked ? [value] : [])) });
    form.onsubmit = (event) => event.preventDefault();
    enableRegionEditor((roi) => sendChanges({ roi }));
  }

  // Hides the controls until `refresh` has read this stream's values.
  selectStream(stream) {
    this.#stream = stream;
    this.#pendingChanges = null;
    form.hidden = true;
    for (const checkbox of listLabelCheckboxes()) checkbox.disabled = true;
    showRegion(null);
    setText(getElement("settings-error"), "");
  }

  refresh(model) {
    this.#defaultThreshold = model.threshold;
    return this.#enqueueRequest((stream) => this.#client.getSettings(stream));
  }

  #sendChanges(changes) {
    showSliderValues();
    if (this.#pendingChanges) return Object.assign(this.#pendingChanges, changes);
    this.#pendingChanges = changes;
    this.#enqueueWrite((stream) => {
      this.#pendingChanges = null;
      return this.#client.updateSettings(stream, changes);
    });
  }

  async #enqueueWrite(sendRequest) {
    try {
      await this.#enqueueRequest(sendRequest);
      setText(getElement("settings-error"), "");
    } catch (error) {
      setText(getElement("settings-error"), `Not changed. ${error.message}`);
      // If this fails too, the periodic refresh restores the controls.
      this.#enqueueRequest((stream) => this.#client.getSettings(stream)).catch(() => {});
    }
  }

  #enqueueRequest(sendRequest) {
    const stream = this.#stream;
    const request = this.#requestQueue.then(async () => {
      const settings = await sendRequest(stream);
      if (stream === this.#stream && !this.#pendingChanges) this.#showSettings(settings);
    });
    this.#requestQueue = request.catch(() => {});
    return request;
  }

  #showSettings(settings) {
    const thresholds = typeof settings.threshold === "number" ? { "*": settings.threshold } : settings.threshold;
    this.#labelThresholds = thresholds ?? {};
    // Joints and landmarks have no range unless one is set.
    const rangeM = settings.range_m ?? [0, far.max];
    near.max = far.max = Math.max(far.max, rangeM[1]);
    [near.value, far.value] = rangeM;
    tilt.value = settings.tilt;
    threshold.value = thresholds?.["*"] ?? this.#defaultThreshold;
    if (!roi.matches(":focus")) roi.value = settings.roi ?? "";
    for (const checkbox of listLabelCheckboxes()) {
      Object.assign(checkbox, { disabled: false, checked: settings.labels?.includes(checkbox.value) ?? true });
    }
    showSliderValues();
    if (!settings.range_m) near.previousElementSibling.value = far.previousElementSibling.value = "no limit";
    showRegion(settings.roi);
    form.hidden = false;
  }
}

function showSliderValues() {
  for (const slider of [near, far]) slider.previousElementSibling.value = `${slider.valueAsNumber.toFixed(2)} m`;
  tilt.previousElementSibling.value = `${tilt.value}°`;
  threshold.previousElementSibling.value = threshold.valueAsNumber.toFixed(2);
}
