/** Camera coordinates in metres: x right, y down, z forward. */
export type Vector = [x: number, y: number, z: number];
/** From 0 to 1, with x to the performer's right and y down. */
export type ScreenPosition = [x: number, y: number];

export type PoseLabel =
  "open_palm" | "fist" | "point" | "victory" | "three" | "four" | "ok" | "thumb_up" | "thumb_down" | "thumb_side";

/** `start`, `end` and `time` are seconds on the source's clock. */
export interface Gesture {
  type: "gesture";
  id: string;
  label: string;
  variant: string;
  confidence: number;
  position_m: Vector;
  start: number;
  end: number;
  time: number;
  sequence: number;
  hand_id: number;
  start_position_m: Vector | null;
  /** Null in the result of an upload, as `unix_time` is. */
  stream: string | null;
  unix_time: number | null;
}

/** A change of a hand's static pose. */
export interface Pose {
  type: "pose";
  hand_id: number;
  /** Null when the pose ends. */
  label: PoseLabel | null;
  confidence: number;
  time: number;
  sequence: number;
  stream: string | null;
  unix_time: number | null;
}

export interface HandPointer {
  hand_id: number;
  position_m: Vector;
  pointer: ScreenPosition;
  pressed: boolean;
  /** The progress toward a press, from 0 to 1. */
  progress: number;
  engaged: boolean;
}

/** The tracked hands at one step, oldest first. */
export interface Hands {
  type: "hands";
  time: number;
  sequence: number;
  hands: HandPointer[];
}

/** One `up` or `cancel` follows each `down`, unless `disconnected` comes first. */
export interface Pointer {
  type: "pointer";
  hand_id: number;
  action: "down" | "up" | "cancel";
  pointer: ScreenPosition;
  time: number;
}

export interface Prediction {
  type: "prediction";
  scores: Record<string, number>;
  ended: number;
  position_m: Vector;
  time: number;
  sequence: number;
  hand_id: number;
}

export interface Status {
  type: "status";
  source: "waiting" | "live" | "ended" | "lost";
  hand: "found" | "lost" | "too_near" | "too_far";
  dropped_frames: number;
  too_slow: boolean;
  /** The cause, if the source is down. */
  detail: string | null;
}

/** Gestures may have been missed. */
export interface Gap {
  type: "gap";
}

/** The client is reconnecting. Treat every hand, pose and press as ended. */
export interface Disconnected {
  type: "disconnected";
  reason: string;
}

export interface Done {
  type: "done";
  frames: number;
  steps: number;
  dropped_frames: number;
  gestures: number;
}

export interface PreviewHand {
  hand_id: number;
  /** The hand's points in the picture, from 0 to 1. */
  marks: [x: number, y: number][];
  points_m: Vector[];
}

/** `marks` and `points_m` are those of the oldest hand. */
export interface Preview {
  type: "preview";
  /** A JPEG data URL, in mirror view. */
  picture: string | null;
  marks: [x: number, y: number][];
  points_m: Vector[];
  parents: number[];
  fps: number;
  latency_ms: number;
  hands: PreviewHand[];
  image_size: [width: number, height: number] | null;
  /** Whether `picture` is a left-right flip of the image that `roi` refers to. */
  flipped: boolean;
}

export interface Model {
  name: string;
  kind: "points" | "joints";
  labels: string[];
  variants: string[];
  step_rate_hz: number;
  threshold: number | null;
  preprocessing: Record<string, unknown>;
}

export interface Zone {
  /** Null is no limit, which is the default for joints. */
  range_m: [near: number, far: number] | null;
  roi: [x: number, y: number, width: number, height: number] | null;
  rotate: 0 | 90 | 180 | 270;
  tilt: number;
}

export interface RecognitionOptions {
  max_hands: number;
  /** One value, or one for each label with "*" for the others. Null is the model's. */
  threshold: number | Record<string, number> | null;
  /** The active gestures. Null is all of them. */
  labels: string[] | null;
  wake: string | null;
  engagement_timeout_s: number;
  select: "grab" | "dwell";
  /** In metres. x and y are the center. */
  pointer_region: [width: number, height: number] | [x: number, y: number, width: number, height: number] | null;
}

export type Settings = Zone & RecognitionOptions;

export interface Ready extends Model {
  type: "ready";
  zone: Zone;
  options: RecognitionOptions;
}

export interface Access {
  access: "full" | "read" | "subscribe" | "none";
  /** Why `access` is not `full`. */
  reason: "token" | "origin" | "host" | "proxy" | null;
  detail: string | null;
}

export interface Recognition {
  events: Gesture[];
  clip: { label: string; variant: string; confidence: number } | null;
  poses?: Pose[];
  hands?: (Hands | Pointer)[];
  model: string;
  /** The source metadata that was used, from the file or from the fields. */
  metadata: Record<string, unknown>;
}

/** Each flag adds message types: `prediction`; `pose`; `hands` and `pointer`. */
export interface MessageOptions {
  interim?: boolean;
  poses?: boolean;
  hands?: boolean;
}

export type Hello = Partial<Settings> &
  MessageOptions & { model?: string; mirrored?: boolean; lossless?: boolean; publisher_id?: string } & (
    | {
        kind: "depth";
        width: number;
        height: number;
        intrinsics: [fx: number, fy: number, cx: number, cy: number];
        depth_scale: number;
      }
    | { kind: "points" }
    | { kind: "joints"; layout: string | number[]; dimensions?: 2 | 3 }
  );

export interface Filters {
  labels?: string[];
  minConfidence?: number;
  /** The id of the last gesture that an earlier subscription received. */
  after?: string;
  /** Ends the subscription, as leaving the loop does. */
  signal?: AbortSignal;
}

export type StreamMessage = Gesture | Pose | Hands | Pointer | Prediction | Status;

/** Iterating yields the stream's messages, up to `done`. It does not reconnect. */
export interface Publisher extends AsyncIterable<StreamMessage | Done> {
  ready: Ready;
  /** Sends one frame's numbers, flat. For joints, several hands follow one another. */
  send(values: ArrayLike<number>, timeS: number): void;
  /** Sends a frame of points or joints with one flat array for each hand. */
  sendHands(hands: ArrayLike<number>[], timeS: number): void;
  /** Flushes a gesture that ends with the last frame. */
  end(): void;
  close(): void;
}

export class ServerError extends Error {
  /** The HTTP status, if there was one. */
  status?: number;
}

export class Client {
  constructor(server?: string | URL, options?: { token?: string | null });
  /** Reconnects with backoff, and yields no gesture twice. */
  gestures(stream?: string, options?: Filters & { onGap?: () => void }): AsyncGenerator<Gesture, void>;
  subscribe(
    stream?: string,
    options?: Filters & MessageOptions,
  ): AsyncGenerator<StreamMessage | Gap | Disconnected, void>;
  /** Yields the newest preview each time, however slow the consumer or the link is. */
  previews(stream?: string, options?: { signal?: AbortSignal }): AsyncGenerator<Preview | Status | Disconnected, void>;
  publish(stream: string, hello: Hello): Promise<Publisher>;
  /** `fields` are those of `POST /v1/recognize`. A File's name selects its format. */
  recognize(
    file: Blob,
    fields?: Record<string, string | number | boolean>,
    options?: { signal?: AbortSignal },
  ): Promise<Recognition>;
  streams(): Promise<{ name: string; status: Status; subscribers: number }[]>;
  models(): Promise<Model[]>;
  getModel(stream: string): Promise<Model>;
  getSettings(stream: string): Promise<Settings>;
  /** An omitted field keeps its value, and null removes its override. An invalid value changes nothing. */
  updateSettings(stream: string, changes: { [Name in keyof Settings]?: Settings[Name] | null }): Promise<Settings>;
  resetSettings(stream: string): Promise<Settings>;
  getAccess(): Promise<Access>;
}

export interface PointerOptions {
  /** By default, a client of the server from whose /static/handcue.js this module was imported. */
  client?: Client;
  stream?: string;
  /** Receives every message of the pointer's subscription, including gestures. */
  onMessage?: (message: StreamMessage | Gap | Disconnected) => void;
  /** Receives the error that ends the subscription, such as a refused token. */
  onError?: (error: ServerError) => void;
}

/** Maps a hand to the visible part of `element`, with a cursor and DOM events. Returns a function that detaches it. */
export function attachPointer(element?: Element, options?: PointerOptions): () => void;
