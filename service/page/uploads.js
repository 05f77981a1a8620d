// Uploads dropped or chosen recordings, one at a time. Each file has its own form, with its metadata and its result.

import { cloneTemplate, formatLabel, getElement } from "./dom.js";
import { showRecordedGestures } from "./timeline.js";

let uploadQueue = Promise.resolve();

export function enableUploads(client, models) {
  function addFile(file, isDirectory = false) {
    const form = cloneTemplate("upload-template");
    form.querySelector("h3").textContent = file.name;
    form.elements.model.append(...models.map(({ name }) => new Option(name)));
    getElement("uploads").prepend(form);
    if (isDirectory) {
      form.querySelector("details").remove();
      return showResult(form, "This is a directory. Zip it, and drop the .zip file.", { isError: true });
    }
    const enqueueUpload = () => (uploadQueue = uploadQueue.then(() => uploadFile(client, file, form)));
    form.onsubmit = (event) => {
      event.preventDefault();
      enqueueUpload();
    };
    enqueueUpload();
  }

  getElement("recordings").hidden = false;
  getElement("file").onchange = ({ target }) => {
    for (const file of target.files) addFile(file);
    target.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("drop-target", type === "dragover");
      for (const item of type === "drop" ? event.dataTransfer.items : []) {
        if (item.kind === "file") addFile(item.getAsFile(), item.webkitGetAsEntry()?.isDirectory);
      }
    });
  }
}

async function uploadFile(client, file, form) {
  const fields = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  showResult(form, "Recognizing…");
  try {
    const { events, clip, model, metadata } = await client.recognize(file, fields);
    showResult(form, formatSummary(events, clip), { events, usedValues: { model, ...metadata } });
  } catch (error) {
    form.querySelector("details").open = true;
    showResult(form, error.message, { isError: true });
  }
}

function showResult(form, text, { isError = false, events = [], usedValues = {} } = {}) {
  const used = Object.entries(usedValues).filter(([, value]) => value !== null);
  const usedText = used.map(([name, value]) => `${formatLabel(name)}: ${formatValue(value)}`).join(" · ");
  form.querySelector(".used-metadata").textContent = usedText && `Used ${usedText}`;
  form.querySelector(".result").textContent = text;
  form.querySelector(".result").classList.toggle("error", isError);
  showRecordedGestures(form.querySelector(".timeline"), events);
  form.scrollIntoView({ block: "nearest" });
}

function formatSummary(events, clip) {
  if (!clip) return "No hand was found.";
  if (!events.length) return `No gesture. As a single clip, it is most similar to ${formatLabel(clip.label)}.`;
  return events.length === 1 ? "1 gesture" : `${events.length} gestures`;
}

function formatValue(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return String(Number(value.toPrecision(5)));
  return Array.isArray(value) ? value.map(formatValue).join(", ") : (value.name ?? value);
}
