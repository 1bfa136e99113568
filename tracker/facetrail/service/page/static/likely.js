// For one person, the unknown faces that are likeliest to be them. Each answer ranks the rest anew.

import { $, button, count, h, sentence, timeOf } from "./dom.js";
import { closestTo, faceOf, photoOf } from "./naming.js";
import { call, get, send } from "./session.js";

const RANKING_MS = 600000; // after a change of models, the whole history is embedded first
const OWN_PHOTOS = 3;
const VERY_LIKELY = 2; // log-odds, or about nine to one
const KEYS = "Y or Enter for yes, N or Delete for no. Space, Shift and Ctrl+A select more. Ctrl+Z undoes.";

/** A link to the grid of each person. */
export function peopleRow(people, current) {
  const link = ({ id, name, portrait }) =>
    h("a", { href: `#/review/${id}`, title: name, ariaCurrent: id === current ? "page" : null }, photoOf(portrait, ""), h("span", {}, name));
  return h(".everyone", {}, people.map(link));
}

function makeTile(sighting) {
  const where = sighting.camera ? `${timeOf(sighting.start)} · ${sighting.camera}` : sighting.file.split(/[/\\]/).at(-1);
  const options = { role: "option", tabIndex: -1, title: where, sighting: sighting.id, "data-sighting": sighting.id };
  return h(".card.tile", options, faceOf(sighting), h("span.quiet"));
}

function describe(tile) {
  const likely = tile.classList.toggle("likely", tile.odds >= VERY_LIKELY && !tile.other);
  $(".quiet", tile).textContent = tile.other ? `Closest to ${tile.other}` : likely ? "Very likely" : tile.title;
}

export async function likely({ id, signal }) {
  const path = `api/people/${id}`;
  const [photos, people] = await Promise.all([get(`${path}/photos`), get("api/people")]);
  const { name } = people.find((each) => each.id === Number(id));
  const grid = h(".tiles", { role: "listbox", ariaLabel: `Faces that may be ${name}`, ariaMultiSelectable: true, tabIndex: -1, "data-focus": "", "data-empty": "Looking…" });
  const [yes, no] = [button("Yes", () => answer(true), ".primary.yes"), button("No", () => answer(false), ".no")];
  const all = button("All", () => choose(nextSelection().some, cursor), ".several");
  const back = button("Undo", takeBack);
  const said = h("span.said.quiet", { role: "status" }, "\u00a0");
  const lessons = [];
  const tiles = () => [...grid.children];
  let selected = new Set();
  let cursor, anchor;
  let untouched = true; // the first face is selected for the user, and gives way to their own choice
  let busy = false;

  function select(some, at = cursor) {
    [selected, cursor] = [new Set(some), at];
    for (const tile of tiles()) Object.assign(tile, { ariaSelected: selected.has(tile), tabIndex: tile === cursor ? 0 : -1 });
    yes.textContent = selected.size > 1 ? `Yes, all ${selected.size}` : "Yes";
    no.textContent = selected.size > 1 ? `No, none of ${selected.size}` : "No";
    yes.disabled = no.disabled = !selected.size;
    all.disabled = !grid.firstChild;
    all.textContent = nextSelection().label;
    back.disabled = !lessons.length;
  }

  function choose(some, at) {
    untouched = false;
    select(some, at);
    at?.focus();
  }

  function toggle(tile) {
    const kept = [...selected].filter((each) => each !== tile);
    choose(selected.has(tile) ? kept : [...kept, tile], (anchor = tile));
  }

  function extend(tile) {
    const [from, to] = [anchor, tile].map((each) => tiles().indexOf(each)).sort((a, b) => a - b);
    choose(tiles().slice(from, to + 1), tile);
  }

  /** One button selects the very likely faces, then all, then none. */
  function nextSelection() {
    const likeliest = tiles().filter((tile) => tile.classList.contains("likely"));
    if (likeliest.some((tile) => !selected.has(tile))) return { label: "Likely", some: likeliest };
    return selected.size && selected.size === tiles().length ? { label: "None", some: [] } : { label: "All", some: tiles() };
  }

  async function rank() {
    const { body } = await call(`${path}/likely`, { timeout: RANKING_MS, signal });
    const known = new Map(tiles().map((tile) => [tile.sighting, tile]));
    const focused = $("main").contains(document.activeElement) || document.activeElement === document.body;
    grid.replaceChildren(...body.map((sighting) => known.get(sighting.id) ?? makeTile(sighting)));
    tiles().forEach((tile, n) => describe(Object.assign(tile, { odds: body[n].log_odds })));
    grid.dataset.empty = `No unknown face is like ${name}.`;
    [anchor, untouched] = [grid.firstChild, true];
    select(tiles().slice(0, 1), anchor);
    if (focused) (anchor ?? grid).focus();
    caption(tiles().filter((tile) => !known.has(tile.sighting)));
  }

  async function caption(fresh) {
    const closest = await closestTo(fresh.map((tile) => tile.sighting));
    for (const tile of fresh) {
      const other = closest.get(tile.sighting);
      describe(Object.assign(tile, { other: other?.name !== name && other?.name }));
    }
    select(selected);
  }

  /** A key that comes while the faces are being ranked is dropped: it is about one not seen yet. */
  async function work(change) {
    if (busy) return;
    grid.ariaBusy = yes.parentNode.ariaBusy = busy = true;
    const complain = (error) => {
      said.textContent = sentence(error.message);
      said.classList.add("error");
    };
    said.classList.remove("error");
    await change().then((text) => (said.textContent = text), complain);
    await rank().catch(complain);
    grid.ariaBusy = yes.parentNode.ariaBusy = busy = false;
  }

  function answer(same) {
    const sightings = [...selected].map((tile) => tile.sighting);
    if (sightings.length) work(async () => {
      const { lesson, notes } = await send("POST", `${path}/answers`, { sightings, same });
      lessons.push(lesson);
      const faces = count(sightings.length, "face");
      return [same ? `Named ${faces} ${name}.` : `Marked ${faces} as not ${name}.`, ...notes].join(" ");
    });
  }

  function takeBack() {
    if (lessons.length) work(async () => {
      await send("DELETE", `api/lessons/${lessons.at(-1)}`).catch((error) => error.status === 404 || Promise.reject(error));
      lessons.pop();
      return "Undone.";
    });
  }

  grid.onclick = (event) => {
    const tile = event.target.closest(".tile");
    if (!tile || busy) return;
    if (event.shiftKey) extend(tile);
    else if (untouched && !event.ctrlKey && !event.metaKey) choose([tile], (anchor = tile));
    else toggle(tile);
  };

  function move(event, step) {
    const tile = tiles()[Math.max(0, Math.min(tiles().length - 1, tiles().indexOf(cursor) + step))];
    if (event.shiftKey) extend(tile);
    else if (untouched) (select([tile], (anchor = tile)), tile.focus());
    else choose(selected, (anchor = tile));
  }

  /** What a key does. Letters work wherever the focus is, and other keys only in the grid. */
  function actionOf(event) {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey) return { a: () => choose(tiles(), cursor), z: takeBack }[key];
    const letters = { y: () => answer(true), n: () => answer(false) };
    if (!grid.contains(event.target) || !cursor) return letters[key];
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns, home: -Infinity, end: Infinity }[key];
    if (step) return () => move(event, step);
    const space = () => (untouched ? choose([cursor], cursor) : toggle(cursor));
    return { ...letters, enter: letters.y, delete: letters.n, backspace: letters.n, " ": space }[key];
  }

  addEventListener("keydown", (event) => {
    const action = !event.altKey && !$("dialog") && actionOf(event);
    if (!action) return;
    event.preventDefault();
    // A key that is held down would answer for faces that nobody has looked at.
    if (!busy && (!event.repeat || event.key.startsWith("Arrow"))) action();
  }, { signal });

  const own = photos.filter((photo) => !photo.correction).slice(0, OWN_PHOTOS);
  const hint = [h("span.for-mouse", {}, KEYS), h("span.for-touch", {}, " Tap faces to select them.")];
  const bar = h(".bar.answers", {}, said, yes, no, all, back);
  const row = peopleRow(people, Number(id));
  setTimeout(() => (row.scrollLeft = $("[aria-current]", row).offsetLeft - row.offsetLeft - row.clientWidth / 3));
  select([]);
  work(async () => said.textContent);
  return [
    row,
    h(".asked", {}, own.map((photo) => photoOf(photo.id, name)), h("", {}, h("h2", {}, `Is this ${name}?`), h("small", {}, hint))),
    grid,
    bar,
  ];
}
