// The history with its filters, and one sighting with its scene and clip.

import { $, attempt, button, confirm, field, h, heading, timeOf } from "./dom.js";
import { faceOf, nameSighting } from "./naming.js";
import { blobUrl, frame, picture } from "./pictures.js";
import { call, changed, get, repeat, send } from "./session.js";
import { lengthOf, sightingList } from "./sightings.js";

const PAGE_SIZE = 42;

/** A time in the address has its zone, so that a link means the same everywhere. */
function localInput(iso) {
  const time = new Date(iso);
  return iso && !isNaN(time) ? new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16) : "";
}

function choice(name, options, value) {
  const select = h("select", { name }, options.map(([text, key]) => new Option(text, key)));
  if (!options.some(([, key]) => key === value)) select.add(new Option(value.replace(/^=/, ""), value));
  select.value = value;
  return select;
}

export async function history({ query, signal }) {
  const asked = Object.fromEntries(query);
  const [people, cameras, list] = await Promise.all([
    get("api/people"),
    get("api/cameras"),
    sightingList(asked, PAGE_SIZE, signal, query.size ? "No sighting matches." : undefined),
  ]);
  const whom = [["Everyone", ""], ["Unknown faces", "?"], ...people.map(({ name }) => [name, `=${name}`])];
  const who = choice("who", whom, asked.unknown ? "?" : asked.person ? `=${asked.person}` : "");
  const where = choice("where", [["All", ""], ...cameras.map(({ name, id }) => [name, id])], asked.camera ?? "");
  const [since, until] = ["since", "until"].map((name) => h("input", { name, type: "datetime-local", value: localInput(asked[name]) }));
  const apply = (event) => {
    event.preventDefault();
    const wanted = {
      person: who.value.slice(1),
      unknown: who.value === "?" && "true",
      camera: where.value,
      since: since.value && new Date(since.value).toISOString(),
      until: until.value && new Date(until.value).toISOString(),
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
  repeat(signal, 2000, () => get(`api/sightings/${id}`).then(show, (error) => error.status === 404 && changed()));
  const erase = () =>
    confirm("Erase this sighting?", "Its pictures go too, also one that was enrolled from it, with every scene and clip that shows this visit.", "Erase", async () => {
      await send("DELETE", `api/sightings/${id}`);
      location.hash = "#/history";
    });
  const camera = seen.camera ? h("a", { href: `#/history?camera=${seen.camera_id}` }, seen.camera) : seen.file;
  return [
    heading(seen.name ? h("a", { href: `#/people/${seen.person_id}` }, seen.name) : "Unknown face"),
    h(".detail", {}, screen, h(".side", {},
      faceOf(seen),
      h("p", {}, camera, h("br"), length),
      h(".stack", {}, clip, button(seen.name ? "Correct…" : "Name…", () => nameSighting(seen, changed)), button("Erase…", erase, ".danger")),
    )),
  ];
}
