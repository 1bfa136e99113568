// The cameras as they are now, and who they saw last.

import { $, h, heading, sentence } from "./dom.js";
import { frame, sayIn, showIn } from "./pictures.js";
import { get, repeat } from "./session.js";
import { sightingList } from "./sightings.js";

const PICTURES_A_SECOND = 12; // shared among the cameras, so that looking costs little
const LATEST = 14;

/** Without a camera, the service has not answered, and what was true before may no longer be. */
export function stateOf(camera) {
  if (!camera) return "state unknown";
  const [analysed, received] = [camera.analysed_rate, camera.received_rate].map(Math.round);
  const rate = `${camera.overloaded ? `${analysed} of ${received}` : analysed} frames a second`;
  return camera.state !== "live" ? camera.state : camera.asleep ? `idle, at ${received} frames a second` : rate;
}

/** Keep a frame showing what a camera sees, or why it sees nothing. */
export async function showCamera(screen, camera) {
  if (camera.state === "offline") return sayIn(screen, sentence(camera.message));
  const { top, bottom, width } = screen.getBoundingClientRect();
  const unchanged = $("img", screen) && (camera.state === "ended" || bottom < 0 || top > innerHeight);
  if (camera.state === "connecting") return sayIn(screen, "Connecting…");
  if (unchanged) return;
  const pixels = Math.max(320, Math.min(1920, Math.round(width * devicePixelRatio)));
  await showIn(screen, await get(`api/cameras/${camera.id}/picture?width=${pixels}`));
}

/** Its cards come and go with the cameras, whoever adds or removes them. */
export function cameraGrid(first, signal, link) {
  const [cards, grid] = [new Map(), h(".cameras")];
  const none = h("p.empty", {}, "There is no camera yet. ", location.hash !== "#/cameras" && h("a", { href: "#/cameras" }, "Add one."));
  let cameras;

  function makeCard({ id, name }) {
    const caption = h(".caption", {}, h("b", {}, name), h("span.quiet"));
    cards.set(id, grid.appendChild(h("a.card.camera", {}, frame("scene", `What ${name} sees`, "Connecting…"), caption)));
  }

  function describe(now) {
    cameras = now ?? [];
    for (const camera of cameras) if (!cards.has(camera.id)) makeCard(camera);
    for (const [id, card] of cards) {
      const camera = cameras.find((each) => each.id === id);
      if (now && !camera && cards.delete(id)) card.remove();
      if (camera) card.href = link(camera);
      card.dataset.state = camera?.state ?? "unknown";
      $("span.quiet", card).textContent = (camera?.still.length ? "sees a still face · " : "") + stateOf(camera);
    }
    none.hidden = cards.size > 0;
  }

  describe(first);
  repeat(signal, 2000, () => get("api/cameras").then(describe, (error) => error.silent && describe(null)));
  let turn = 0;
  repeat(signal, 1000 / PICTURES_A_SECOND, async () => {
    const camera = cameras[turn++ % cameras.length];
    if (camera) await showCamera($(".picture", cards.get(camera.id)), camera);
  });
  return h("", {}, grid, none);
}

export async function live({ signal }) {
  const [cameras, latest] = await Promise.all([get("api/cameras"), sightingList({}, LATEST, signal, {})]);
  const link = ({ id, still }) => (still.length ? `#/cameras/${id}` : `#/history?camera=${id}`);
  return [
    cameraGrid(cameras, signal, link),
    heading("Latest sightings", latest.news),
    latest.grid,
    h(".more", {}, h("a.button", { href: "#/history" }, "All history")),
  ];
}
