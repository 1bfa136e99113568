// The user's latest decisions: whom each is about, what it has changed, and the way back.

import { button, count, h, timeOf } from "./dom.js";
import { faceOf, photoOf, undo } from "./naming.js";
import { picture } from "./pictures.js";

const IN_VIDEOS = {
  merge: "Joined two faces",
  split: "Split a face in two",
  "not a face": "Marked as not a face",
  hide: "Hid a face",
  show: "Left a face visible",
  cover: "Covered a region",
  uncover: "Removed a cover",
};

function titleOf({ kind, name, former, sightings }) {
  const them = sightings > 1 ? count(sightings, "sighting") : sightings ? "a sighting" : "a face";
  if (kind === "naming") return former ? `Changed ${them} from ${former} to ${name}` : `Named ${them} ${name}`;
  if (kind === "correction") return `Marked ${them} as ${name ? `not ${name}` : "unknown"}`;
  if (kind === "merge" && former) return `Merged ${former} into ${name}`;
  return `${IN_VIDEOS[kind] ?? kind}${name ? `: ${name}` : ""}`;
}

function row(lesson) {
  const { id, time, photos, recognised, file, shown_sightings: sightings, shown_photos: shown } = lesson;
  const faces = sightings.length
    ? sightings.map((each) => h("a", { href: `#/sightings/${each}` }, faceOf({ id: each, name: "The face" })))
    : shown.map((each) => photoOf(each, "The face"));
  const details = [
    photos && `${count(photos, "photo")} enrolled`,
    recognised && `${count(recognised, "more sighting")} recognised`,
    file && `in ${file.split(/[/\\]/).at(-1)}`,
    timeOf(time),
  ];
  return h("li", {},
    h(".few", {}, faces.length ? faces : picture("face", "", null)),
    h(".what", {}, h("span", {}, titleOf(lesson)), h("span.quiet", {}, details.filter(Boolean).join(" · "))),
    button("Undo", undo(id)),
  );
}

export const lessonList = (lessons) => h("ul.card.lessons", {}, lessons.map(row));
