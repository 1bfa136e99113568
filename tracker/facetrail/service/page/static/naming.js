// The dialog in which the user says who a face is, and the undoing of that.

import { attempt, button, confirm, dialog, field, h, notice } from "./dom.js";
import { picture } from "./pictures.js";
import { changed, get, send } from "./session.js";

export const faceOf = (sighting) =>
  picture("face", sighting.name ?? "An unknown face", `api/sightings/${sighting.id}/picture`);

export const photoOf = (id, alt) => picture("face", alt, id && `api/photos/${id}/picture`);

/** Whom a dialog is about. */
export const portrait = (...faces) => h(".portraits.single", {}, faces);

const MOST_ASKED = 96; // as the service has it

/** Resolves to a Map, from the id of each that may well be someone to { name, person_id, log_odds }. */
export async function closestTo(ids) {
  const found = new Map();
  for (let start = 0; start < ids.length; start += MOST_ASKED) {
    const query = new URLSearchParams(ids.slice(start, start + MOST_ASKED).map((id) => ["id", id]));
    for (const each of await get(`api/sightings/closest?${query}`).catch(() => [])) found.set(each.id, each);
  }
  return found;
}

let asked = null;

/** A line that says whom an unknown face is closest to, once that is known, and leads to their grid. */
export function closestLine(id) {
  const line = h("span.quiet.closest");
  if (!asked) {
    // The lines of one view share a request.
    const ids = [];
    asked = { ids, answer: Promise.resolve().then(() => ((asked = null), closestTo(ids))) };
  }
  asked.ids.push(id);
  asked.answer.then((found) => {
    const closest = found.get(id);
    if (closest) line.append("Closest to ", h("a", { href: `#/review/${closest.person_id}` }, closest.name));
  });
  return line;
}

/** An input that offers the enrolled names, and the one that an unknown `sighting` is likely to have. */
export function nameField(sighting) {
  const names = h("datalist", { id: "names" });
  const options = { name: "name", list: "names", maxLength: 100, autocomplete: "off", required: true };
  const input = h("input", { ...options, autofocus: true });
  get("api/people").then((all) => names.append(...all.map(({ name }) => new Option("", name))), () => {});
  const offer = h(".suggestion", { hidden: !sighting });
  if (sighting) closestTo([sighting.id]).then((found) => found.forEach(({ name, log_odds: odds }) => odds > 0 &&
    offer.append(h("span.quiet", {}, "Closest to"), button(name, () => ((input.value = name), input.focus())))));
  return { input, element: h("", {}, field("Name", input), names, offer) };
}

export const undo = (lesson) =>
  attempt(async () => {
    await send("DELETE", `api/lessons/${lesson}`);
    notice("Undone.");
    changed();
  });

/** A photo that stays may bring a wrong name back, so the user is shown it. */
function offerToRemove({ photo, name }) {
  const text = `The face is very like this photo of ${name}, so the name may come back while the photo is enrolled.`;
  const remove = () => send("DELETE", `api/photos/${photo}`).then(changed);
  confirm(`Is this really ${name}?`, text, "Remove the photo", remove, portrait(photoOf(photo, `A photo of ${name}`)));
}

export function saved({ notes, lesson, obstacles = [] }) {
  obstacles.forEach(offerToRemove);
  notice(["Saved.", ...notes].join(" "), ...(lesson ? [button("Undo", undo(lesson))] : []));
}

/** `after` brings the view up to date. */
export function nameSighting(sighting, after) {
  const { input, element } = nameField(!sighting.name && sighting);
  const nobody = sighting.name && h("button", { formNoValidate: true }, "Someone unknown");
  const body = [
    portrait(faceOf(sighting)),
    element,
    h("p.quiet", {}, "This face is enrolled under the name, and known from now on."),
  ];
  const title = sighting.name ? `If this is not ${sighting.name}, who is it?` : "Who is this?";
  dialog(title, body, [h("button.primary", {}, "Save"), nobody], async (used) => {
    const name = used === nobody ? null : input.value;
    saved(await send("PUT", `api/sightings/${sighting.id}/name`, { name }));
    after();
  });
}

const MOST_SHOWN = 48;

/** Only the pictures that are shown get the name from the user. */
export function nameVisitor({ visitor, sightings }) {
  const { input, element } = nameField(sightings[0]);
  const shown = sightings.slice(0, MOST_SHOWN);
  const boxes = shown.map((_, n) => h("input", { type: "checkbox", checked: true, ariaLabel: `Picture ${n + 1} is the person` }));
  const rest = sightings.length - shown.length;
  element.classList.add("pinned");
  const body = [
    element,
    h("p.quiet", {}, "Untick any picture that shows someone else.", rest > 0 && ` The ${rest} earlier ones are named only if they match these.`),
    h(".portraits", {}, shown.map((sighting, n) => h("label", {}, faceOf(sighting), boxes[n]))),
  ];
  dialog("Who is this?", body, [h("button.primary", {}, "Save")], async () => {
    const ids = shown.map(({ id }) => id);
    const without = ids.filter((_, n) => !boxes[n].checked);
    if (without.length === ids.length) throw new Error("Tick at least one picture.");
    saved(await send("PUT", `api/visitors/${visitor}/name`, { name: input.value, shown: ids, without }));
    changed();
  });
}
