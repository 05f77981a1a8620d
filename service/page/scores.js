// A row for each label: a checkbox that activates it, and its highest score over the tracked hands.

import { createElement, formatLabel, getElement, updateChildren } from "./dom.js";

const container = getElement("scores");
const predictionsByHandId = new Map();

export function showScoreRows(labels) {
  updateChildren(container, labels, () =>
    labels.map((label) => {
      const checkbox = createElement("input", { type: "checkbox", value: label, checked: true, disabled: true });
      const bar = createElement("progress", { value: 0, ariaLabel: `Score of ${formatLabel(label)}` });
      bar.dataset.label = label;
      return createElement("p", { className: "score" }, createElement("label", {}, checkbox, formatLabel(label)), bar);
    }),
  );
}

export function showPrediction(prediction) {
  predictionsByHandId.set(prediction.hand_id, prediction);
  drawBars();
}

// Drops the scores of every hand that is not in `hands`.
export function retainScores(hands) {
  for (const handId of predictionsByHandId.keys()) {
    if (!hands.some((hand) => hand.hand_id === handId)) predictionsByHandId.delete(handId);
  }
  drawBars();
}

function drawBars() {
  const findMaximum = (getScore) => Math.max(0, ...predictionsByHandId.values().map(getScore));
  for (const bar of container.querySelectorAll("progress")) {
    bar.value = findMaximum(({ scores }) => scores[bar.dataset.label] ?? 0);
  }
  getElement("end-score").value = findMaximum(({ ended }) => ended);
}
