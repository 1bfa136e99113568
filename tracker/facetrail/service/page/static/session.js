// The token, and every request that carries it.

const KEY = "facetrail-token";
const READ_TIMEOUT_MS = 8000;
const WRITE_TIMEOUT_MS = 180000; // forgetting, or naming, may go through a long history

/** Fires "signout", with the reason, and "change" once the user has changed something. */
export const session = new EventTarget();
let token = localStorage.getItem(KEY);
let requests = new AbortController();

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => Boolean(token);
export const changed = () => session.dispatchEvent(new Event("change"));

/** It is kept, and so reaches other tabs, only once the service has accepted it. */
export async function signIn(typed) {
  signOut("", false);
  if (!/^[!-~]+$/.test(typed)) throw new Refusal(401, "That token is not the right one.");
  await call("api/status", { with: typed });
  localStorage.setItem(KEY, (token = typed));
}

export function signOut(reason = "", everywhere = true) {
  token = null;
  requests.abort();
  requests = new AbortController();
  if (everywhere) localStorage.removeItem(KEY);
  session.dispatchEvent(new CustomEvent("signout", { detail: reason }));
}

function followOtherTabs() {
  const kept = localStorage.getItem(KEY);
  if (kept === token) return;
  signOut("", false);
  token = kept;
  changed();
}
addEventListener("storage", followOtherTabs);
addEventListener("pageshow", followOtherTabs);

/** Resolves to { body, headers }. The body is parsed JSON, a Blob, or null. */
export async function call(path, { method = "GET", json, body, timeout, with: given } = {}) {
  const headers = { Authorization: `Bearer ${given ?? token}` };
  if (json !== undefined) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
  const limit = AbortSignal.timeout(timeout ?? (method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS));
  let response, content;
  try {
    response = await fetch(path, { method, headers, body, signal: AbortSignal.any([requests.signal, limit]) });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    content = response.status === 204 ? null : await (isJson ? response.json() : response.blob());
  } catch {
    throw new Refusal(0, "The service does not answer.");
  }
  if (response.ok) return { body: content, headers: response.headers };
  const detail = response.status === 401 ? "That token is not the right one." : content?.detail;
  if (response.status === 401 && !given && token) signOut(detail);
  throw new Refusal(response.status, typeof detail === "string" ? detail : response.statusText);
}

export const get = async (path) => (await call(path)).body;
export const send = async (method, path, json) => (await call(path, { method, json })).body;

/** Run `job` now and then after each pause, while the tab is in view, until `signal` aborts. */
export async function repeat(signal, pause, job) {
  while (!signal.aborted) {
    if (!document.hidden) await job().catch(() => {}); // the header says when the service is silent
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
