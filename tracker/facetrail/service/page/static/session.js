// The token, and every request that carries it.

const KEY = "facetrail-token";
const READ_TIMEOUT_MS = 8000;
const FOLLOW_MS = 3000;
const WRITE_TIMEOUT_MS = 180000; // forgetting, or naming, may go through a long history

/** The service's refusals begin with the key at fault. These are the page's words for them. */
const LABELS = {
  name: "Name",
  source: "Address",
  substream: "Small stream",
  username: "Username",
  password: "Password",
  min_face: "Smallest face",
  watch: "Zones",
  ignore: "Zones",
};
const OWN_WORDS = { 401: "That token is not the right one.", 413: "That is too large to send." };

/** Fires "signout", with the reason, and "change" once the user has changed something. */
export const session = new EventTarget();
let token = localStorage.getItem(KEY);
let requests = new AbortController();

export class Refusal extends Error {
  constructor(status, detail) {
    const [, key, problem] = detail.match(/^([a-z_]+)(?:\[\d+\])*: (.*)/s) ?? [];
    super(Object.hasOwn(LABELS, key) ? `${LABELS[key]}: ${problem}` : detail);
    Object.assign(this, { status, key, silent: !status || status > 500 });
  }
}

export const hasToken = () => Boolean(token);
export const changed = () => session.dispatchEvent(new Event("change"));

/** It is kept, and so reaches other tabs, only once the service has accepted it. */
export async function signIn(typed) {
  signOut("", false);
  if (!/^[!-~]+$/.test(typed)) throw new Refusal(401, OWN_WORDS[401]);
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
export async function call(path, { method = "GET", json, body, timeout, signal = requests.signal, with: given } = {}) {
  const headers = { Authorization: `Bearer ${given ?? token}` };
  if (json !== undefined) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
  const limit = AbortSignal.timeout(timeout ?? (method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS));
  let response, content;
  try {
    response = await fetch(path, { method, headers, body, signal: AbortSignal.any([requests.signal, signal, limit]) });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    content = response.status === 204 ? null : await (isJson ? response.json() : response.blob());
  } catch {
    throw new Refusal(0, "The service does not answer.");
  }
  if (response.ok) return { body: content, headers: response.headers };
  const { status } = response;
  const said = typeof content?.detail === "string" ? content.detail : `The service has failed, with error ${status}.`;
  if (status === 401 && !given && token) signOut(OWN_WORDS[status]);
  throw new Refusal(status, OWN_WORDS[status] ?? said);
}

export const get = async (path) => (await call(path)).body;
export const send = async (method, path, json) => (await call(path, { method, json })).body;

/** Show the view anew once another device has changed it: when the `gist` of an answer differs. */
export function follow(signal, path, first, gist) {
  const shown = JSON.stringify(gist(first));
  repeat(signal, FOLLOW_MS, async () => {
    const now = await get(path).then(gist, (error) => (error.status === 404 ? null : Promise.reject(error)));
    if (JSON.stringify(now) !== shown && !signal.aborted && !document.querySelector("dialog")) changed();
  }, FOLLOW_MS);
}

/** Run `job` after `delay` and then after each pause, while the tab is in view, until `signal` aborts. */
export async function repeat(signal, pause, job, delay = 0) {
  const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));
  if (delay) await sleep(delay);
  while (!signal.aborted) {
    if (!document.hidden) await job().catch(() => {}); // the header says when the service is silent
    await sleep(pause);
  }
}
