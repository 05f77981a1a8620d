// handcue's client for browsers and Node 26. It is one file with no dependencies, so that it can be copied into a site.

const INITIAL_RETRY_DELAY_MS = 100;
const MAX_RETRY_DELAY_MS = 5000;
// The server sends a subscriber a status every 2 s, so a connection with no message for this long is dead.
const RECEIVE_TIMEOUT_MS = 7000;
const FRAME_HEADER_BYTES = 16;
const MAX_HANDS = 8;
const ACCESS_LEVELS = ["none", "subscribe", "read", "full"];

export class ServerError extends Error {
  name = "ServerError";

  constructor(message, { status, ...options } = {}) {
    super(message, options);
    this.status = status;
  }
}

export class Client {
  #baseUrl;
  #token;

  constructor(server = "http://127.0.0.1:8000", { token } = {}) {
    this.#baseUrl = new URL(String(server).replace(/^ws/, "http").replace(/\/?$/, "/"));
    this.#token = token;
  }

  async *gestures(stream, { onGap = logGapWarning, ...options } = {}) {
    for await (const message of this.subscribe(stream, options)) {
      if (message.type === "gesture") yield message;
      if (message.type === "gap") onGap();
    }
  }

  async *subscribe(stream = "camera", { labels = [], minConfidence, interim, poses, hands, after, signal } = {}) {
    const query = { labels: String(labels), min_confidence: minConfidence, interim, poses, hands };
    const buildUrl = () => this.#buildUrl(buildStreamPath(stream, "events"), { ...query, after });
    for await (const message of this.#receiveWithRetry(buildUrl, "subscribe", signal)) {
      // Until the first gesture, `after` is an id that the server does not know, so that a reconnect gets a `gap`.
      if (message.type !== "disconnected") after = message.type === "gesture" ? message.id : (after ?? "start");
      yield message;
    }
  }

  previews(stream = "camera", { signal } = {}) {
    const buildUrl = () => this.#buildUrl(buildStreamPath(stream, "preview"), { ack: true });
    return this.#receiveWithRetry(buildUrl, "full", signal);
  }

  async publish(stream, hello) {
    const connection = new Connection(this.#buildUrl(buildStreamPath(stream, "publish")));
    connection.socket.onopen = () => connection.sendJson({ type: "hello", ...hello });
    const reply = await connection.receive();
    if (reply?.type === "ready") return new Publisher(connection, reply, hello.kind);
    throw reply ? new ServerError(reply.message) : await this.#diagnoseFailure("full");
  }

  recognize(file, fields = {}, { signal } = {}) {
    const body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    body.append("file", file, file.name ?? "recording.npz");
    return this.#fetchJson("v1/recognize", { method: "POST", body, signal });
  }

  streams() {
    return this.#fetchJson("v1/streams");
  }

  models() {
    return this.#fetchJson("v1/models");
  }

  async getModel(stream) {
    return this.#fetchJson(buildStreamPath(stream, "model"));
  }

  async getSettings(stream) {
    return this.#fetchJson(buildStreamPath(stream, "settings"));
  }

  async updateSettings(stream, changes) {
    const request = { method: "PUT", headers: { "Content-Type": "application/json" }, body: JSON.stringify(changes) };
    return this.#fetchJson(buildStreamPath(stream, "settings"), request);
  }

  async resetSettings(stream) {
    return this.#fetchJson(buildStreamPath(stream, "settings"), { method: "DELETE" });
  }

  // The token goes in the query, because a header would need a CORS preflight, which a refused origin fails.
  async getAccess() {
    const signal = AbortSignal.timeout(RECEIVE_TIMEOUT_MS);
    const response = await fetch(this.#buildUrl("v1/access"), { signal }).catch((cause) => {
      throw this.#createUnreachableError(cause);
    });
    return readJson(response);
  }

  #buildUrl(path, query = {}) {
    const url = new URL(path, this.#baseUrl);
    url.search = new URLSearchParams(Object.entries({ ...query, token: this.#token }).filter(([, value]) => value));
    return url;
  }

  #createUnreachableError(cause) {
    return new ServerError(`Cannot reach the server at ${this.#baseUrl}`, { cause });
  }

  async #fetchJson(path, request = {}) {
    const headers = { ...request.headers, ...(this.#token && { Authorization: `Bearer ${this.#token}` }) };
    const signal = AbortSignal.timeout(RECEIVE_TIMEOUT_MS);
    const response = await fetch(new URL(path, this.#baseUrl), { signal, ...request, headers }).catch(async (error) => {
      throw error.name === "AbortError" ? error : await this.#diagnoseFailure("read", error);
    });
    return readJson(response);
  }

  // A refused WebSocket upgrade or CORS preflight looks like a network error, so the server is asked for the cause.
  async #diagnoseFailure(requiredAccess, cause) {
    const { access, detail } = await this.getAccess().catch(() => ({ access: requiredAccess }));
    const isRefused = ACCESS_LEVELS.indexOf(access) < ACCESS_LEVELS.indexOf(requiredAccess);
    return isRefused ? new ServerError(detail, { status: 403 }) : this.#createUnreachableError(cause);
  }

  async *#receiveWithRetry(buildUrl, requiredAccess, signal) {
    let retryDelayMs = INITIAL_RETRY_DELAY_MS;
    let reportedReason;
    while (!signal?.aborted) {
      const connection = new Connection(buildUrl(), RECEIVE_TIMEOUT_MS);
      let message;
      signal?.addEventListener("abort", connection.close);
      try {
        while ((message = await connection.receive()) && message.type !== "error" && !signal?.aborted) {
          [retryDelayMs, reportedReason] = [INITIAL_RETRY_DELAY_MS, undefined];
          yield message;
          // The server sends the next preview only now, so a slow consumer or link gets the newest one.
          if (message.type === "preview") connection.sendJson({ type: "ack" });
        }
      } finally {
        signal?.removeEventListener("abort", connection.close);
        connection.close();
      }
      if (signal?.aborted) return;
      const error = message ? new ServerError(message.message) : await this.#diagnoseFailure(requiredAccess);
      if (signal?.aborted) return;
      if (message ? !message.retry : error.status === 403) throw error;
      if (error.message !== reportedReason) yield { type: "disconnected", reason: (reportedReason = error.message) };
      await new Promise((resolve) => setTimeout(resolve, (retryDelayMs * (1 + Math.random())) / 2));
      retryDelayMs = Math.min(2 * retryDelayMs, MAX_RETRY_DELAY_MS);
    }
  }
}

class Publisher {
  #connection;
  #kind;
  #sequence = 0n;

  constructor(connection, ready, kind) {
    this.#connection = connection;
    this.#kind = kind;
    this.ready = ready;
  }

  send(values, timeS) {
    this.#sendFrame([values], timeS);
  }

  sendHands(hands, timeS) {
    this.#sendFrame(hands, timeS, this.#kind === "points" ? MAX_HANDS : 0);
  }

  // A frame is the header, `countSlots` uint32 point counts, and the arrays in order.
  #sendFrame(arrays, timeS, countSlots = 0) {
    const ArrayType = this.#kind === "depth" ? Uint16Array : Float32Array;
    let offset = FRAME_HEADER_BYTES + 4 * countSlots;
    const byteCount = arrays.reduce((sum, { length }) => sum + length * ArrayType.BYTES_PER_ELEMENT, offset);
    const frame = new DataView(new ArrayBuffer(byteCount));
    frame.setBigUint64(0, this.#sequence++, true);
    frame.setFloat64(8, timeS, true);
    for (const [index, values] of arrays.entries()) {
      if (index < countSlots) frame.setUint32(FRAME_HEADER_BYTES + 4 * index, values.length / 3, true);
      new ArrayType(frame.buffer, offset).set(values);
      offset += values.length * ArrayType.BYTES_PER_ELEMENT;
    }
    this.#connection.socket.send(frame.buffer);
  }

  end() {
    this.#connection.sendJson({ type: "end" });
  }

  close() {
    this.#connection.close();
  }

  async *[Symbol.asyncIterator]() {
    try {
      for (let message; (message = await this.#connection.receive());) {
        if (message.type === "error") throw new ServerError(message.message);
        yield message;
        if (message.type === "done") return;
      }
      if (!this.#connection.isClosedLocally) throw new ServerError("The connection closed before `done`.");
    } finally {
      this.close();
    }
  }
}

// A WebSocket with a queue of parsed messages. It closes after `receiveTimeoutMs` with no message, if that is given.
class Connection {
  #queue = [];
  #isClosed = false;
  #notifyReceiver = () => {};
  #timer;
  isClosedLocally = false;

  constructor(url, receiveTimeoutMs) {
    const restartTimer = () => {
      clearTimeout(this.#timer);
      if (receiveTimeoutMs && !this.#isClosed) this.#timer = setTimeout(this.close, receiveTimeoutMs);
    };
    this.socket = new WebSocket(url);
    this.socket.onclose = this.socket.onerror = this.#markClosed;
    this.socket.onmessage = ({ data }) => {
      this.#queue.push(JSON.parse(data));
      this.#notifyReceiver();
      restartTimer();
    };
    restartTimer();
  }

  // Resolves to the next message, or to undefined once the socket is closed and the queue is empty.
  async receive() {
    while (!this.#queue.length && !this.#isClosed) await new Promise((resolve) => (this.#notifyReceiver = resolve));
    return this.#queue.shift();
  }

  sendJson(message) {
    if (!this.#isClosed) this.socket.send(JSON.stringify(message));
  }

  close = () => {
    this.isClosedLocally = true;
    this.#markClosed();
    this.socket.close();
  };

  #markClosed = () => {
    clearTimeout(this.#timer);
    this.#isClosed = true;
    this.#notifyReceiver();
  };
}

function buildStreamPath(stream, route) {
  // The server explains any other invalid name, but these would not match its route.
  if (/^\.{0,2}$|\//.test(stream)) {
    throw new ServerError(`A stream name is up to 64 letters, digits, "_", "." and "-", not "${stream}".`);
  }
  return `v1/streams/${encodeURIComponent(stream)}/${route}`;
}

async function readJson(response) {
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new ServerError(detail ?? `The server responded with HTTP ${response.status}.`, { status: response.status });
}

function logGapWarning() {
  console.warn("handcue: gestures may have been missed while the connection was down.");
}

// The touchless pointer. The code below runs only in a browser.

// The server sends `hands` at each step. Without one for this long, the source or the connection has stalled.
const HANDS_TIMEOUT_MS = 1000;
// A press that moves by this fraction of the viewport's shorter side scrolls, and does not click.
const SCROLL_THRESHOLD = 0.05;
const POINTER_ID = 0x68616e64;
const FOCUSABLE_SELECTOR = "a[href], button, input, select, textarea, summary, [tabindex], [contenteditable]";
const CURSOR_STYLE = `
  position: fixed; inset: -24px auto auto -24px; box-sizing: border-box; width: 48px; height: 48px; margin: 0;
  border: 3px solid #fff; border-radius: 50%; box-shadow: 0 0 0 2px #000a; pointer-events: none;
  transition: translate 60ms linear, scale 100ms;`;

export function attachPointer(element = document.body, options = {}) {
  const { client = createDefaultClient(), stream, onMessage, onError = reportError } = options;
  const pointer = new DomPointer(element);
  const controller = new AbortController();
  let activeHandId, timer;

  function releaseHand() {
    activeHandId = undefined;
    pointer.leave();
  }

  function handleMessage(message) {
    if (message.type === "hands") {
      const engagedHands = message.hands.filter((hand) => hand.engaged && hand.pointer);
      if (!engagedHands.some((hand) => hand.hand_id === activeHandId)) releaseHand();
      const hand = engagedHands.find((hand) => hand.hand_id === (activeHandId ??= hand.hand_id));
      if (hand) pointer.move(hand.pointer, hand.progress);
      clearTimeout(timer);
      timer = setTimeout(releaseHand, HANDS_TIMEOUT_MS);
    } else if (message.type === "pointer" && message.hand_id === activeHandId) {
      if (message.action !== "cancel") pointer.move(message.pointer);
      pointer[message.action]();
    } else if (message.type === "disconnected") {
      releaseHand();
    }
  }

  async function receiveMessages() {
    for await (const message of client.subscribe(stream, { hands: true, signal: controller.signal })) {
      handleMessage(message);
      try {
        onMessage?.(message);
      } catch (error) {
        reportError(error);
      }
    }
  }

  receiveMessages().catch(onError).finally(releaseHand);
  return () => controller.abort();
}

function createDefaultClient() {
  const isServedByHandcue = /^http.*\/static\/handcue\.js(\?|$)/.test(import.meta.url);
  return new Client(isServedByHandcue ? new URL("..", import.meta.url) : undefined);
}

// Dispatches a mouse's events, and performs the default actions that a browser omits for script-made events.
class DomPointer {
  #element;
  #cursor = Object.assign(document.createElement("div"), { className: "handcue-cursor", popover: "manual" });
  #position = { clientX: 0, clientY: 0 };
  // The hovered element and its ancestors, innermost first.
  #hoverPath = [];
  // While pressed: { path, position, slider, initialValue, isHandledByPage, scroller }.
  #press = null;
  static #captureTarget = null;
  static #isCaptureInstalled = false;

  constructor(element) {
    this.#element = element;
    this.#cursor.style.cssText = CURSOR_STYLE;
    DomPointer.#installPointerCapture();
  }

  move([x, y], progress = 0) {
    const { left, top, right, bottom } = this.#getVisibleBounds();
    const previous = this.#position;
    this.#position = { clientX: left + x * (right - left - 1), clientY: top + y * (bottom - top - 1) };
    this.#drawCursor(progress);
    const offset = { left: previous.clientX - this.#position.clientX, top: previous.clientY - this.#position.clientY };
    if (this.#press?.scroller) return this.#press.scroller.scrollBy({ ...offset, behavior: "instant" });
    this.#setHoverTarget(DomPointer.#captureTarget ?? this.#findTarget());
    if (!offset.left && !offset.top) return;
    this.#dispatch("move", this.#hoverPath[0], { movementX: -offset.left, movementY: -offset.top });
    if (this.#press?.slider) this.#dragSlider();
    else if (this.#press && !this.#press.isHandledByPage) this.#startScrollIfDragged();
  }

  down() {
    this.cancel();
    const path = this.#hoverPath;
    const press = (this.#press = { path, position: this.#position });
    for (const element of path) element.toggleAttribute("data-handcue-active", true);
    const isDefaultAllowed = this.#dispatch("down", path[0]);
    press.isHandledByPage = !isDefaultAllowed || DomPointer.#captureTarget !== null;
    if (!isDefaultAllowed) return;
    path.find((element) => element.matches(FOCUSABLE_SELECTOR))?.focus({ preventScroll: true, focusVisible: false });
    if (path[0]?.matches("input[type=range]:enabled")) {
      Object.assign(press, { slider: path[0], initialValue: path[0].value });
      this.#dragSlider();
    }
  }

  up() {
    const press = this.#endPress();
    if (!press || press.scroller) return;
    this.#dispatch("up", this.#hoverPath[0]);
    const target = press.path.find((element) => this.#hoverPath.includes(element));
    if (target && !target.closest(":is(button, input, select, textarea):disabled")) {
      target.dispatchEvent(new PointerEvent("click", this.#buildEventInit({ detail: 1 })));
    }
  }

  cancel() {
    const press = this.#endPress();
    if (!press || press.scroller) return;
    const target = press.path.find((element) => element.isConnected);
    target?.dispatchEvent(new PointerEvent("pointercancel", this.#buildEventInit()));
    // Mouse events have no cancel. A drag that waits for `mouseup` would never end without it.
    target?.dispatchEvent(new MouseEvent("mouseup", this.#buildEventInit()));
  }

  leave() {
    this.cancel();
    this.#setHoverTarget(null);
    this.#cursor.remove();
  }

  #endPress() {
    const press = this.#press;
    this.#press = DomPointer.#captureTarget = null;
    for (const element of press?.path ?? []) element.removeAttribute("data-handcue-active");
    if (press?.slider && press.slider.value !== press.initialValue) {
      press.slider.dispatchEvent(new Event("change", { bubbles: true }));
    }
    return press;
  }

  #getVisibleBounds() {
    const { clientWidth, clientHeight } = document.scrollingElement;
    if (this.#element.contains(document.body)) return { left: 0, top: 0, right: clientWidth, bottom: clientHeight };
    const { left, top, right, bottom } = this.#element.getBoundingClientRect();
    return {
      left: Math.max(left, 0),
      top: Math.max(top, 0),
      right: Math.min(right, clientWidth),
      bottom: Math.min(bottom, clientHeight),
    };
  }

  #findTarget(root = document) {
    const target = root.elementFromPoint(this.#position.clientX, this.#position.clientY);
    return target?.shadowRoot && target.shadowRoot !== root ? this.#findTarget(target.shadowRoot) : target;
  }

  #drawCursor(progress) {
    const cursor = this.#cursor;
    cursor.style.translate = `${this.#position.clientX}px ${this.#position.clientY}px`;
    cursor.style.scale = this.#press ? 0.7 : 1;
    const color = "var(--handcue-cursor-color, #00bfa5)";
    cursor.style.background = `conic-gradient(${color} ${this.#press ? 1 : (progress ?? 0)}turn, #0004 0)`;
    if (!cursor.isConnected) {
      extendStateSelectors(document.styleSheets);
      document.documentElement.append(cursor);
    }
    // The top layer is ordered by time of opening, so the cursor reopens to stay above a dialog or popover.
    if (document.querySelector(":modal, :popover-open:not(.handcue-cursor)")) cursor.togglePopover(false);
    cursor.togglePopover(true);
  }

  #setHoverTarget(target) {
    const previousPath = this.#hoverPath;
    if (target === (previousPath[0] ?? null)) return;
    const path = (this.#hoverPath = listAncestors(target));
    this.#dispatch("out", previousPath[0], { relatedTarget: target });
    for (const element of previousPath.filter((element) => !path.includes(element))) {
      element.removeAttribute("data-handcue-hover");
      this.#dispatch("leave", element, { relatedTarget: target, bubbles: false });
    }
    this.#dispatch("over", target, { relatedTarget: previousPath[0] });
    for (const element of path.filter((element) => !previousPath.includes(element)).reverse()) {
      element.toggleAttribute("data-handcue-hover", true);
      this.#dispatch("enter", element, { relatedTarget: previousPath[0], bubbles: false });
    }
  }

  #dragSlider() {
    const { slider } = this.#press;
    const { left, top, width, height } = slider.getBoundingClientRect();
    const { writingMode, direction } = getComputedStyle(slider);
    const [offset, length, thickness] = writingMode.startsWith("horizontal")
      ? [this.#position.clientX - left, width, height]
      : [this.#position.clientY - top, height, width];
    // The thumb's center stops half a thumb short of each end, and a thumb is about as long as the slider is thick.
    const fraction = (offset - thickness / 2) / (length - thickness);
    const [min, max, previousValue] = [Number(slider.min), Number(slider.max || 100), slider.value];
    slider.valueAsNumber = min + (direction === "rtl" ? 1 - fraction : fraction) * (max - min);
    if (slider.value !== previousValue) slider.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  }

  #startScrollIfDragged() {
    const { path, position } = this.#press;
    const [left, top] = [position.clientX - this.#position.clientX, position.clientY - this.#position.clientY];
    if (Math.hypot(left, top) < SCROLL_THRESHOLD * Math.min(innerWidth, innerHeight)) return;
    const scroller = findScroller(path, Math.abs(top) > Math.abs(left));
    if (!scroller) return;
    this.cancel();
    this.#press = { path: [], scroller };
    scroller.scrollBy({ left, top, behavior: "instant" });
  }

  // Dispatches `pointer${action}` and `mouse${action}`. Returns false if a listener prevented the default action.
  #dispatch(action, target, overrides) {
    const init = this.#buildEventInit(overrides);
    const button = action === "down" || action === "up" ? 0 : -1;
    const events = [new PointerEvent(`pointer${action}`, { ...init, button }), new MouseEvent(`mouse${action}`, init)];
    return events.map((event) => target?.dispatchEvent(event)).every(Boolean);
  }

  #buildEventInit(overrides) {
    return {
      ...this.#position,
      pointerId: POINTER_ID,
      pointerType: "mouse",
      isPrimary: true,
      buttons: this.#press ? 1 : 0,
      view: window,
      bubbles: true,
      cancelable: true,
      composed: true,
      ...overrides,
    };
  }

  // The browser's capture methods throw for a pointer that it does not know. Other pointers are passed through.
  static #installPointerCapture() {
    if (DomPointer.#isCaptureInstalled) return;
    DomPointer.#isCaptureInstalled = true;
    const handlers = {
      setPointerCapture: (element) => void (DomPointer.#captureTarget = element),
      releasePointerCapture: () => void (DomPointer.#captureTarget = null),
      hasPointerCapture: (element) => DomPointer.#captureTarget === element,
    };
    for (const [name, handler] of Object.entries(handlers)) {
      const nativeMethod = Element.prototype[name];
      Element.prototype[name] = function (pointerId) {
        return pointerId === POINTER_ID ? handler(this) : nativeMethod.call(this, pointerId);
      };
    }
  }
}

// Returns `element` and its ancestors, innermost first, across shadow roots.
function listAncestors(element) {
  return element ? [element, ...listAncestors(element.parentElement ?? element.getRootNode().host)] : [];
}

// Returns the first element of `path` that scrolls along the axis, unless `touch-action: none` comes before it.
function findScroller(path, isVertical) {
  for (const element of path) {
    const style = getComputedStyle(element);
    if (style.touchAction === "none") return null;
    const [overflow, hasOverflow] = isVertical
      ? [style.overflowY, element.scrollHeight > element.clientHeight]
      : [style.overflowX, element.scrollWidth > element.clientWidth];
    // The overflow of <body> and <html> applies to the viewport, where `hidden` is a scroll lock.
    if (element.contains(document.body) && overflow === "hidden") return null;
    if (hasOverflow && (element === document.scrollingElement || /auto|scroll/.test(overflow))) return element;
  }
  return null;
}

// Script-made events do not set :hover or :active, so the page's rules for them are extended to match attributes.
function extendStateSelectors(sheetsOrRules) {
  for (const item of sheetsOrRules) {
    const selector = item.selectorText?.replace(
      /(?<!\\):(hover|active)(?![\w-]|, \[data-handcue)/g,
      ":is(:$1, [data-handcue-$1])",
    );
    if (selector !== item.selectorText) item.selectorText = selector;
    try {
      extendStateSelectors((item.styleSheet ?? item).cssRules ?? []);
    } catch (error) {
      // A style sheet from another origin cannot be read.
      if (error.name !== "SecurityError") throw error;
    }
  }
}
