// The history with its filters, and one sighting with its scene and clip.

import { $, attempt, button, confirm, field, h, heading, notice, timeOf } from "./dom.js";
import { closestLine, faceOf, nameSighting, portrait } from "./naming.js";
import { blobUrl, frame, picture } from "./pictures.js";
import { goBack } from "./places.js";
import { call, changed, follow, get, repeat, send } from "./session.js";
import { lengthOf, sightingList } from "./sightings.js";

const PAGE_SIZE = 42;
const CHOICES_MS = 5000;

/** Without its seconds, so that the service takes in the whole of the last minute. */
const minuteOf = ({ value }) => value && `${new Date(value).toISOString().slice(0, 16)}Z`;

/** A time in the address has its zone, so that a link means the same everywhere. */
function localInput(iso) {
  const time = new Date(iso);
  return iso && !isNaN(time) ? new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16) : "";
}

/** The chosen `value` is always among the options, even if its person or camera is gone. */
function offer(select, given, value = select.value) {
  const options = given.some(([, key]) => key === value) ? given : [...given, [value.replace(/^=/, ""), value]];
  if (select.offered !== JSON.stringify(options)) select.replaceChildren(...options.map(([text, key]) => new Option(text, key)));
  return Object.assign(select, { offered: JSON.stringify(options), value });
}

export async function history({ query, signal, place }) {
  const asked = Object.fromEntries(query);
  const backwards = Date.parse(asked.since) > Date.parse(asked.until);
  const empty = backwards ? "“From” is later than “To”." : query.size ? "No sighting matches." : undefined;
  const [people, cameras, list] = await Promise.all([
    get("api/people"),
    get("api/cameras"),
    sightingList(asked, PAGE_SIZE, signal, { place, empty }).catch((error) => {
      throw error.status === 422 ? Object.assign(error, { message: "The filter in this address cannot be read." }) : error;
    }),
  ]);
  const whom = (all) => [["Everyone", ""], ["Unknown faces", "?"], ...all.map(({ name }) => [name, `=${name}`])];
  const places = (all) => [["All", ""], ...all.map(({ name, id }) => [name, id])];
  const who = offer(h("select", { name: "who" }), whom(people), asked.unknown ? "?" : asked.person ? `=${asked.person}` : "");
  const where = offer(h("select", { name: "where" }), places(cameras), asked.camera ?? "");
  repeat(signal, CHOICES_MS, async () => {
    offer(who, whom(await get("api/people")));
    offer(where, places(await get("api/cameras")));
  }, CHOICES_MS);
  const [since, until] = ["since", "until"].map((name) => h("input", { name, type: "datetime-local", max: "9999-01-01T00:00", value: localInput(asked[name]) }));
  const apply = (event) => {
    event.preventDefault();
    const wanted = {
      person: who.value.slice(1),
      unknown: who.value === "?" && "true",
      camera: where.value,
      since: minuteOf(since),
      until: minuteOf(until),
    };
    location.hash = `#/history?${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
  };
  who.onchange = where.onchange = apply;
  const filters = [field("Person", who), field("Camera", where), field("From", since), field("To", until)];
  query.delete("before");
  return [
    heading("History", asked.before && h("a", { href: `#/history?${query}` }, "Back to the latest"), list.news),
    h("form.filters", { onsubmit: apply }, filters, h("button", { name: "apply" }, "Apply")),
    list.grid,
    list.more,
  ];
}

async function play(screen, id) {
  const src = blobUrl((await call(`api/sightings/${id}/clip`, { timeout: 120000 })).body);
  const video = h("video", { src, controls: true, autoplay: true, muted: true, playsInline: true });
  const download = h("a", { href: src, download: `sighting-${id}.mp4` }, "Download it");
  video.onerror = () => screen.replaceChildren(h("span", {}, "This browser cannot play the camera's format. ", download));
  screen.replaceWith((screen = frame("scene", "", "")));
  screen.replaceChildren(video);
  video.focus();
}

export async function sighting({ id, signal }) {
  const seen = await get(`api/sightings/${id}`);
  const scene = seen.has.includes("scene");
  const screen = scene ? picture("scene", "The whole picture", `api/sightings/${id}/scene`) : frame("scene", "", "No scene is kept");
  const clip = button("Play the clip", attempt(() => play($(".picture.scene"), id)), ".primary");
  const length = h("span");
  const show = (now) => {
    clip.disabled = !now.has.includes("clip");
    clip.textContent = !clip.disabled ? "Play the clip" : now.present ? "No clip yet" : "No clip";
    length.textContent = now.camera ? `${timeOf(now.start)} · ${lengthOf(now)}` : `${Math.round(now.start)} s into it`;
  };
  show(seen);
  let last = seen;
  const doubt = (error) => error.silent && last.present && show({ ...last, present: null });
  repeat(signal, 2000, () => get(`api/sightings/${id}`).then((now) => show((last = now)), doubt));
  follow(signal, `api/sightings/${id}`, seen, ({ name }) => [name]);
  const erase = () =>
    confirm("Erase this sighting?", "Its pictures go too, also one that was enrolled from it, with every scene and clip that shows this visit.", "Erase", async () => {
      await send("DELETE", `api/sightings/${id}`);
      notice("Erased.");
      goBack("#/history");
    }, portrait(faceOf(seen)));
  const camera = seen.camera ? h("a", { href: `#/history?camera=${seen.camera_id}` }, seen.camera) : seen.file;
  return [
    heading(seen.name ? h("a", { href: `#/people/${seen.person_id}` }, seen.name) : "Unknown face", button("Back", () => goBack("#/history"))),
    h(".detail", {}, screen, h(".side", {},
      faceOf(seen),
      h("p", {}, camera, h("br"), length, !seen.name && closestLine(seen.id)),
      h(".stack", {}, clip, button(seen.name ? "Correct…" : "Name…", () => nameSighting(seen, changed)), button("Erase…", erase, ".danger")),
    )),
  ];
}
