// Who is enrolled, and one person with their photos.

import { button, confirm, count, dialog, field, h, heading, notice, sentence, timeOf } from "./dom.js";
import { nameField, saved } from "./naming.js";
import { picture } from "./pictures.js";
import { call, changed, get, send } from "./session.js";

const photoOf = (id, alt) => picture("face", alt, id && `api/photos/${id}/picture`);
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

export async function people() {
  const cards = (await get("api/people")).map((each) =>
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
  const input = h("input", { value: name, maxLength: 100, required: true, autofocus: true });
  dialog(`Rename ${name}`, field("Name", input), [h("button.primary", {}, "Rename")], async () => {
    await send("PUT", `api/people/${id}/name`, { name: input.value });
    changed();
  });
}

function merge({ id, name }, others) {
  const select = h("select", {}, others.map((other, n) => new Option(other.name, n)));
  const hint = `All photos and sightings of ${name} become theirs. The command facetrail undo takes it back.`;
  dialog(`Who is ${name} the same as?`, field("Person", select, hint), [h("button.danger", {}, "Merge")], async () => {
    const other = others[select.value];
    await send("PUT", `api/people/${id}/name`, { name: other.name, merge: true });
    location.replace(`#/people/${other.id}`);
  });
}

function forget({ id, name }) {
  const text = "Their photos and sightings are erased, with every scene and clip that shows them. This cannot be undone.";
  confirm(`Forget ${name}?`, text, "Forget", async () => {
    await send("DELETE", `api/people/${id}`);
    notice("Forgotten.");
    location.replace("#/people");
  });
}

function photoCard({ id, origin, sighting, added, correction }) {
  const text = correction ? "This face may be taken for the person again." : "Names that rest on it alone are withdrawn.";
  const remove = () => confirm("Remove this photo?", text, "Remove", async () => {
    await send("DELETE", `api/photos/${id}`);
    changed();
  });
  const from = origin ?? "origin not recorded";
  const about = [photoOf(id, from), h("span.quiet", { title: from }, from), h("span.quiet", {}, added && timeOf(added))];
  return h(".card.sighting", {}, sighting ? h("a", { href: `#/sightings/${sighting}` }, about) : h("", {}, about), button("Remove…", remove));
}

export async function person({ id }) {
  const [photos, all] = await Promise.all([get(`api/people/${id}/photos`), get("api/people")]);
  const who = all.find((each) => each.id === Number(id));
  const others = all.filter((each) => each !== who);
  const corrections = photos.filter((photo) => photo.correction);
  const seen = who.last_seen ? h("a", { href: `#/sightings/${who.last_seen.sighting}` }, lastSeen(who)) : "never";
  return [
    heading(who.name),
    h("p", {}, "Last seen: ", seen, " · ", h("a", { href: `#/history?${new URLSearchParams({ person: who.name })}` }, "All sightings")),
    h(".actions", {},
      button("Add photos…", () => addPhotos(who.name), ".primary"),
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
