// Pictures need the token, so each is fetched and shown as a blob. A frame is never blank: it has
// its picture, or says why not.

import { h } from "./dom.js";
import { get } from "./session.js";

const AT_ONCE = 3; // a browser has six connections, and the lists need some
const RETRY_MS = 2000;

const urls = new Set();
const watched = new Set();
const waiting = [];
let loading = 0;

export function blobUrl(blob) {
  const url = URL.createObjectURL(blob);
  urls.add(url);
  return url;
}

/** Let go of every picture and clip that is not inside `keep`. */
export function releasePictures({ keep } = {}) {
  const used = new Set([...(keep?.querySelectorAll("[src]") ?? [])].map((element) => element.src));
  for (const url of urls) if (!used.has(url) && urls.delete(url)) URL.revokeObjectURL(url);
  for (const element of watched) if (!keep?.contains(element)) unwatch(element);
}

/** The old picture stays until the new one can be drawn. */
export async function showIn(frame, blob) {
  const image = h("img", { alt: frame.dataset.alt, src: URL.createObjectURL(blob), draggable: false });
  // Once it is decoded, the element alone holds the picture, which so goes with the element.
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  frame.replaceChildren(image);
}

export const sayIn = (frame, text) => frame.replaceChildren(h("span", {}, text));

export function frame(kind, alt, text) {
  const element = h(`.picture.${kind}`, { "data-alt": alt });
  sayIn(element, text);
  return element;
}

/** It loads once it comes near the view. */
export function picture(kind, alt, path) {
  const element = frame(kind, alt, path ? "Loading…" : "No picture");
  if (path) setPicture(element, path);
  return element;
}

export function setPicture(element, path) {
  element.dataset.path = path;
  unwatch(element);
  watched.add(element);
  nearView.observe(element);
}

function unwatch(element) {
  watched.delete(element);
  nearView.unobserve(element);
}

const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      unwatch(target);
      waiting.push(target);
    }
    loadSome();
  },
  { rootMargin: "600px" },
);

/** Those on the screen come before those near it, and a dialog's before those behind it. */
function mostWanted() {
  const within = document.querySelector("dialog") ?? document;
  const place = waiting.findIndex((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight && within.contains(element);
  });
  return waiting.splice(Math.max(place, 0), 1)[0];
}

function loadSome() {
  while (loading < AT_ONCE && waiting.length) {
    loading++;
    load(mostWanted()).finally(() => (loading--, loadSome()));
  }
}

async function load(element) {
  try {
    if (element.isConnected) await showIn(element, await get(element.dataset.path));
  } catch (error) {
    if (error.status === 404 || error.status === 422) sayIn(element, "No picture");
    else setTimeout(() => element.isConnected && setPicture(element, element.dataset.path), RETRY_MS);
  }
}
