// Connects the page's views to the server.

import { clearPreview, decodePicture, drawPreview, showLatestGesture } from "./camera-view.js";
import { getElement } from "./dom.js";
import { drawGallery, GALLERY_FPS, showGallery } from "./gallery.js";
import { Client } from "./handcue.js";
import { drawModelInputs, showHands, showPose } from "./hands-view.js";
import { setRegionImage } from "./region-editor.js";
import { retainScores, showPrediction, showScoreRows } from "./scores.js";
import { SettingsPanel } from "./settings.js";
import { showMessage, showStreamStatus } from "./status.js";
import { enableStreamPicker, pinSelectedStream, selectedStream, showStreams } from "./stream-picker.js";
import { addLiveGap, addLiveGesture, advanceLiveTimeline, clearLiveTimeline, getPageTimeS } from "./timeline.js";
import { showSignIn, token } from "./token.js";
import { enableUploads } from "./uploads.js";

const POLL_INTERVAL_MS = 2000;
const RETRY_DELAY_MS = 1000;

const client = new Client(new URL(".", location), { token });
const animateCheckbox = getElement("animate");
const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));
let eventsController, previewsController, settingsPanel;

async function receiveEvents() {
  eventsController?.abort();
  const { signal } = (eventsController = new AbortController());
  let lastReceiveTimeS, gapStartS;
  for await (const message of client.subscribe(selectedStream, { interim: true, poses: true, hands: true, signal })) {
    switch (message.type) {
      case "status":
        showStreamStatus(message);
        if (message.source === "live") pinSelectedStream();
        else showTrackedHands([]);
        break;
      case "hands":
        showTrackedHands(message.hands);
        break;
      case "prediction":
        showPrediction(message);
        break;
      case "pose":
        showPose(message);
        break;
      case "gesture":
        addLiveGesture(message);
        showLatestGesture(message.label);
        break;
      case "gap":
        addLiveGap(gapStartS);
        break;
      case "disconnected":
        gapStartS = lastReceiveTimeS;
        showMessage(message.reason, "error");
        showTrackedHands([]);
        continue;
    }
    lastReceiveTimeS = getPageTimeS();
  }
}

// The server renders previews only while a page is subscribed, so a hidden page unsubscribes.
async function receivePreviews() {
  previewsController?.abort();
  const { signal } = (previewsController = new AbortController());
  clearCameraView(hasFullAccess ? "No picture yet" : "A read-only token shows no picture");
  if (document.hidden || !hasFullAccess) return;
  for await (const message of client.previews(selectedStream, { signal })) {
    if (message.type === "preview") {
      const image = message.picture && (await decodePicture(message.picture));
      if (signal.aborted) return;
      drawPreview(message, image);
      drawModelInputs(message, animateCheckbox.checked ? Math.sin(0.8 * getPageTimeS()) : 0);
      setRegionImage(message);
    } else if (message.source !== "live") {
      clearCameraView(message.reason ?? "No frames are arriving");
    }
  }
}

function showTrackedHands(hands) {
  showHands(hands);
  retainScores(hands);
}

function clearCameraView(reason) {
  clearPreview(reason);
  setRegionImage(null);
}

function openSelectedStream() {
  showMessage("Connecting", "warning");
  showTrackedHands([]);
  showLatestGesture("");
  clearLiveTimeline();
  settingsPanel?.selectStream(selectedStream);
  receiveEvents().catch(showFatalError);
  receivePreviews().catch(showFatalError);
  refreshModelAndSettings();
}

// A failure needs no message: the subscription reports its cause, and the next poll tries again.
async function refreshModelAndSettings() {
  const stream = selectedStream;
  const model = await client.getModel(stream).catch(() => null);
  if (!model || stream !== selectedStream) return;
  showScoreRows(model.labels);
  await Promise.allSettled([showGallery(model.labels), settingsPanel?.refresh(model)]);
}

// An accepted token can become invalid when the server restarts. Reloading then asks for the new one.
function showFatalError(error) {
  showMessage(error.message, "error");
  if (error.status === 403) location.reload();
}

async function retryUntilSuccess(sendRequest) {
  while (true) {
    try {
      return await sendRequest();
    } catch (error) {
      showMessage(error.message, "error");
      await sleep(RETRY_DELAY_MS);
    }
  }
}

function drawAnimationFrame() {
  if (document.hidden) return;
  drawGallery(animateCheckbox.checked ? getPageTimeS() : null);
  advanceLiveTimeline();
}

async function runPage() {
  if (hasFullAccess) {
    enableUploads(client, await retryUntilSuccess(() => client.models()));
    settingsPanel = new SettingsPanel(client);
  }
  animateCheckbox.checked = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  setInterval(drawAnimationFrame, 1000 / GALLERY_FPS);
  document.onvisibilitychange = () => receivePreviews().catch(showFatalError);
  enableStreamPicker(openSelectedStream);
  openSelectedStream();
  while (true) {
    showStreams(await client.streams().catch(() => []));
    await sleep(POLL_INTERVAL_MS);
    await refreshModelAndSettings();
  }
}

const { access, reason, detail } = await retryUntilSuccess(() => client.getAccess());
const hasFullAccess = access === "full";
if (access !== "none") runPage();
else if (reason === "token") showSignIn();
else showMessage(detail, "error");
