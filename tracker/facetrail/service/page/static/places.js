// Where the user was in each entry of the browser's history, so that Back and a reload return there.
//
// A view is built anew each time, and sightings may have come or gone meanwhile. So a place is the
// cards that were on the screen, and not only a distance from the top.

import { $ } from "./dom.js";

const cards = () => [...document.querySelectorAll('main .card a[href^="#/"]')];
const topOf = (element) => element.getBoundingClientRect().top;

history.scrollRestoration = "manual";

/** The present entry's key. `inside` says that a new entry was reached from another of our views. */
export function markEntry(inside) {
  if (!history.state?.entry) history.replaceState({ entry: `place-${Math.random()}`, inside }, "");
  return history.state.entry;
}

export const lastPlace = (entry) => JSON.parse(sessionStorage.getItem(entry));

export function keepPlace(entry) {
  if (!entry) return;
  const inView = cards().filter((card) => card.getBoundingClientRect().bottom > 0 && topOf(card) < innerHeight);
  const place = {
    scroll: scrollY,
    anchors: inView.map((card) => [card.hash, topOf(card)]),
    focus: inView.find((card) => card === document.activeElement)?.hash,
    reach: $("main [data-reach]")?.dataset.reach,
  };
  sessionStorage.setItem(entry, JSON.stringify(place));
}

/** Without a place, to the top. */
export function returnTo(place) {
  scrollTo(0, place?.scroll ?? 0);
  const found = new Map(cards().map((card) => [card.hash, card]));
  const anchors = place?.anchors.filter(([hash]) => found.has(hash)) ?? [];
  const [hash, top] = anchors.find(([each]) => each === place.focus) ?? anchors[0] ?? [];
  if (hash && place.scroll) scrollBy(0, topOf(found.get(hash)) - top);
  found.get(place?.focus)?.focus({ preventScroll: true });
}

/** To the view that the user came from, or to this one if they came from elsewhere. */
export const goBack = (otherwise) => (history.state?.inside ? history.back() : location.replace(otherwise));
