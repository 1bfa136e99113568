// Who is enrolled, and one person with their photos.

import { button, confirm, count, dialog, field, h, heading, notice, sentence, timeOf } from "./dom.js";
import { nameField, photoOf, portrait, saved } from "./naming.js";
import { call, changed, follow, get, send } from "./session.js";

const FOUND_BY_EYE = 12; // people; among more, one is searched for

const gist = (all) => all.map(({ last_seen, ...rest }) => rest);
const lastSeen = ({ last_seen: seen }) => (seen ? `${timeOf(seen.time)} · ${seen.camera}` : "not seen yet");

function addPhotos(known) {
  const { input, element } = nameField();
  const files = h("input", { type: "file", accept: "image/*,.heic,.heif", multiple: true, required: true });
  const body = [!known && element, field("Photos", files, "Each shows this person alone. A few from different days work best.")];
  dialog(known ? `Add photos of ${known}` : "Add a person", body, [h("button.primary", {}, "Add")], async () => {
    const outcome = { notes: [] };
    let added = 0;
    for (const file of files.files) {
      const query = new URLSearchParams({ name: known ?? input.value, file: file.name.slice(0, 200) });
      try {
        outcome.notes.push(...(await call(`api/people?${query}`, { method: "POST", body: file })).body.notes);
        added++;
      } catch (error) {
        outcome.notes.push(sentence(`Left out ${file.name}: ${error.message.replace(`${file.name}: `, "")}`));
      }
    }
    if (!added) throw new Error(outcome.notes.join(" "));
    saved(outcome);
    changed();
  });
}

export async function people({ signal }) {
  const all = await get("api/people");
  follow(signal, "api/people", all, gist);
  const cards = all.map((each) =>
    h(".card.sighting", {}, h("a", { href: `#/people/${each.id}` },
      photoOf(each.portrait, ""),
      h("b", { title: each.name }, each.name),
      h("span.quiet", {}, count(each.photos, "photo")),
      h("span.quiet", {}, lastSeen(each)),
    )));
  return [
    heading("People", button("Add a person…", () => addPhotos(), ".primary")),
    h(".faces", { "data-empty": "Nobody is enrolled. Add a photo, or name a face in the history." }, cards),
  ];
}

function rename({ id, name }) {
  const input = h("input", { name: "name", value: name, maxLength: 100, required: true, autofocus: true });
  dialog(`Rename ${name}`, field("Name", input), [h("button.primary", {}, "Rename")], async () => {
    await send("PUT", `api/people/${id}/name`, { name: input.value });
    changed();
  });
}

/** Nobody is chosen at first, so that Enter alone merges nobody. */
function merge(who, others) {
  const cards = others.map((other) =>
    h("label.option", { other }, photoOf(other.portrait, ""), h("input", { type: "radio", name: "other" }), h("span", { title: other.name }, other.name)));
  const chosen = () => cards.find((card) => card.control.checked)?.other;
  const pair = portrait(photoOf(who.portrait, who.name), h(".picture.face", {}, "?"));
  const outcome = h("p.quiet", {}, "Choose the other person below.");
  const search = h("input", { type: "search", placeholder: "Find a person", ariaLabel: "Find a person" });
  search.oninput = () => {
    for (const card of cards) card.hidden = !card.other.name.toLowerCase().includes(search.value.trim().toLowerCase());
  };
  search.onkeydown = (event) => event.key === "Enter" ? event.preventDefault() : undefined;
  const onchange = () => {
    pair.lastChild.replaceWith(photoOf(chosen().portrait, chosen().name));
    outcome.textContent = `All photos and sightings of ${who.name} become ${chosen().name}’s. You can undo it.`;
  };
  const body = [
    h(".pinned", {}, pair, outcome, others.length > FOUND_BY_EYE && h(".field", {}, search)),
    h(".portraits", { role: "radiogroup", ariaLabel: "The other person", onchange }, cards),
  ];
  dialog(`Who is ${who.name} the same as?`, body, [h("button.danger", {}, "Merge")], async () => {
    const other = chosen();
    if (!other) throw new Error("Choose the other person first.");
    const { headers } = await call(`api/people/${who.id}/name`, { method: "PUT", json: { name: other.name, merge: true } });
    saved({ notes: [], lesson: headers.get("Facetrail-Lesson") });
    location.replace(`#/people/${other.id}`);
  });
}

function forget({ id, name, portrait: photo }) {
  const text = "Their photos and sightings are erased, with every scene and clip that shows them. This cannot be undone.";
  confirm(`Forget ${name}?`, text, "Forget", async () => {
    await send("DELETE", `api/people/${id}`);
    notice("Forgotten.");
    location.replace("#/people");
  }, portrait(photoOf(photo, name)));
}

function photoCard({ id, origin, sighting, added, correction }) {
  const text = correction ? "This face may be taken for the person again." : "Names that rest on it alone are withdrawn.";
  const remove = () => confirm("Remove this photo?", text, "Remove", async () => {
    await send("DELETE", `api/photos/${id}`);
    changed();
  }, portrait(photoOf(id, "The photo")));
  const from = origin ?? "origin not recorded";
  const about = [photoOf(id, from), h("span.quiet", { title: from }, from), h("span.quiet", {}, added && timeOf(added))];
  return h(".card.sighting", {}, sighting ? h("a", { href: `#/sightings/${sighting}` }, about) : h("", {}, about), button("Remove…", remove));
}

export async function person({ id, signal }) {
  const [photos, all] = await Promise.all([get(`api/people/${id}/photos`), get("api/people")]);
  const who = all.find((each) => each.id === Number(id));
  follow(signal, "api/people", all, gist);
  const others = all.filter((each) => each !== who);
  const corrections = photos.filter((photo) => photo.correction);
  const seen = who.last_seen ? h("a", { href: `#/sightings/${who.last_seen.sighting}` }, lastSeen(who)) : "never";
  return [
    heading(who.name),
    h("p", {}, "Last seen: ", seen, " · ", h("a", { href: `#/history?${new URLSearchParams({ person: who.name })}` }, "All sightings")),
    h(".actions", {},
      button("Add photos…", () => addPhotos(who.name), ".primary"),
      h("a.button", { href: `#/review/${id}` }, "Find more faces"),
      button("Rename…", () => rename(who)),
      others.length && button("Merge…", () => merge(who, others)),
      button("Forget…", () => forget(who), ".danger"),
    ),
    heading("Photos"),
    h(".faces", { "data-empty": "Without a photo, this person is not recognised." }, photos.filter((photo) => !photo.correction).map(photoCard)),
    corrections.length && heading("Faces that you said are someone else"),
    corrections.length && h(".faces", {}, corrections.map(photoCard)),
  ];
}
