// A grid of sightings. Cards change in place, and new ones wait behind a button, so that nothing
// moves while someone is using the page.

import { $, attempt, button, count, h, timeOf } from "./dom.js";
import { closestTo, faceOf, nameSighting } from "./naming.js";
import { picture, sayIn, setPicture } from "./pictures.js";
import { call, repeat } from "./session.js";

const REFRESH_MS = 2000;
const IDLE_MS = 30000; // without a touch, a key or the pointer, after which nobody is using it
const MOST_REFRESHED = 1000;

let usedAt = Date.now();
for (const kind of ["pointermove", "pointerdown", "keydown", "scroll"]) {
  addEventListener(kind, () => (usedAt = Date.now()), { passive: true });
}

/** While the service is silent, a visit's `present` is null. */
export function lengthOf(sighting) {
  const seconds = Math.ceil((Date.parse(sighting.end) - Date.parse(sighting.start)) / 1000);
  const length = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  return sighting.present ? "here now" : sighting.present === null ? `${length}+` : length;
}

function makeCard(first, refresh) {
  let sighting = first;
  const face = first.has.includes("picture") ? faceOf(first) : picture("face", "", null);
  const link = h("a", { href: `#/sightings/${first.id}` }, face, h("b"), h("span.quiet.where"), h("span.quiet.when"), h("span.quiet.closest"));
  const action = button("", () => nameSighting(sighting, refresh));
  const card = h(".card.sighting", {}, link, action);
  card.update = (now) => {
    if (!now) {
      sayIn(face, "Erased");
      $("b", card).textContent = $("b", card).title = "";
      $(".closest", card).textContent = "";
      action.disabled = true;
      return;
    }
    if (now.has.includes("picture") && (now.end !== sighting.end || action.disabled)) {
      setPicture(face, `api/sightings/${now.id}/picture`);
    }
    sighting = now;
    if (now.name) $(".closest", card).textContent = "";
    $("b", card).textContent = $("b", card).title = now.name ?? "Unknown";
    $(".where", card).textContent = now.camera + (now.has.includes("clip") ? " · clip" : "");
    $(".when", card).textContent = `${timeOf(now.start)} · ${lengthOf(now)}`;
    action.textContent = now.name ? "Correct…" : "Name…";
    action.classList.toggle("primary", !now.name);
    action.disabled = false;
  };
  card.suggest = (closest) => {
    if (!action.disabled) $(".closest", card).textContent = closest && !sighting.name ? `Closest to ${closest.name}` : "";
  };
  card.doubt = () => sighting.present && !action.disabled && card.update({ ...sighting, present: null });
  card.update(first);
  return card;
}

/**
 * Resolves to { news, grid, more }: the button for new sightings, the cards, and the way back.
 * It goes as far back as it did in the `place` that the user returns to.
 */
export async function sightingList(query, size, signal, { place, empty = "Nobody has been seen yet." }) {
  const cards = new Map();
  const grid = h(".faces", { "data-empty": empty });
  const news = h("button.news", { type: "button", onclick: attempt(showLatest) });
  const older = h("a.button", { onclick: (event) => (event.preventDefault(), attempt(showOlder)()) }, "Show older");
  let cursor, busy;

  async function fetchPage(extra) {
    const { body, headers } = await call(`api/sightings?${new URLSearchParams({ ...query, ...extra })}`);
    return { found: body, more: headers.has("Link") };
  }

  async function suggest(sightings) {
    const ids = sightings.filter(({ id, name }) => !name && cards.has(id)).map(({ id }) => id);
    const closest = await closestTo(ids);
    for (const id of ids) cards.get(id)?.suggest(closest.get(id));
  }

  function append({ found, more }) {
    for (const sighting of found) cards.set(sighting.id, grid.appendChild(makeCard(sighting, () => refresh(true))));
    suggest(found);
    cursor = found.at(-1)?.cursor ?? cursor;
    grid.dataset.reach = cursor ?? "";
    older.hidden = !more;
    older.href = `#/history?${new URLSearchParams({ ...query, before: cursor })}`;
  }

  async function showLatest() {
    const page = await fetchPage({ limit: size });
    cards.clear();
    grid.replaceChildren();
    append(page);
    news.textContent = "";
  }

  async function showOlder() {
    if (busy) return;
    busy = true;
    const first = grid.children.length;
    append(await fetchPage({ limit: size, before: cursor }).finally(() => (busy = false)));
    grid.children[first]?.querySelector("a").focus({ preventScroll: true });
  }

  /** The latest cards every time, and all of them after a change by the user. */
  async function refresh(all = false) {
    const limit = Math.min((all ? cards.size : Math.min(cards.size, size)) + size, MOST_REFRESHED);
    const { found, more } = await fetchPage({ limit });
    const now = new Map(found.map((sighting) => [sighting.id, sighting]));
    const known = [...cards.keys()];
    const reached = more ? known.findLastIndex((id) => now.has(id)) + 1 : known.length;
    for (const id of known.slice(0, reached)) {
      const card = cards.get(id);
      if (now.has(id)) card.update(now.get(id));
      // It may only have left the filter, by getting a name.
      else if (all || !card.dataset.left) card.update(await call(`api/sightings/${id}`).then(({ body }) => body, () => null));
      card.dataset.left = now.has(id) ? "" : "yes";
    }
    if (all) suggest(found);
    const fresh = found.findIndex(({ id }) => cards.has(id));
    const added = fresh < 0 ? found.length : fresh;
    news.textContent = added ? `Show ${count(added, "new one")}` : "";
    const unused = Date.now() - usedAt > IDLE_MS && !grid.matches(":hover, :focus-within") && !$("dialog");
    if (added && (!cards.size || (unused && cards.size <= size && !scrollY))) await showLatest();
  }

  await showLatest();
  while (place?.reach && !older.hidden && parseFloat(cursor) > parseFloat(place.reach) && !signal.aborted) {
    const { found, more } = await fetchPage({ limit: MOST_REFRESHED, before: cursor });
    const reached = found.filter((each) => parseFloat(each.cursor) >= parseFloat(place.reach));
    append({ found: reached, more: more || reached.length < found.length });
    if (reached.length < found.length) break;
  }
  const doubt = (error) => error.silent && cards.forEach((card) => card.doubt());
  repeat(signal, REFRESH_MS, () => refresh().catch(doubt), REFRESH_MS);
  return { news, grid, more: h(".more", {}, older) };
}
