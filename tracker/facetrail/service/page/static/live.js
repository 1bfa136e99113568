// The cameras as they are now, and who they saw last.

import { $, h, heading, sentence } from "./dom.js";
import { frame, sayIn, showIn } from "./pictures.js";
import { get, repeat } from "./session.js";
import { sightingList } from "./sightings.js";

const PICTURES_A_SECOND = 12; // shared among the cameras, so that looking costs little
const LATEST = 14;

export function stateOf(camera) {
  const [analysed, received] = [camera.analysed_rate, camera.received_rate].map(Math.round);
  const rate = `${camera.overloaded ? `${analysed} of ${received}` : analysed} frames a second`;
  return camera.state !== "live" ? camera.state : camera.asleep ? `idle, at ${received} frames a second` : rate;
}

/** Keep a frame showing what a camera sees, or why it sees nothing. */
export async function showCamera(screen, camera) {
  if (camera.state === "offline") return sayIn(screen, sentence(camera.message));
  const { top, bottom, width } = screen.getBoundingClientRect();
  const unchanged = $("img", screen) && (camera.state === "ended" || bottom < 0 || top > innerHeight);
  if (camera.state === "connecting" || unchanged) return;
  const pixels = Math.max(320, Math.min(1920, Math.round(width * devicePixelRatio)));
  await showIn(screen, await get(`api/cameras/${camera.id}/picture?width=${pixels}`));
}

export function cameraGrid(first, signal, link) {
  let cameras = first;
  const cards = new Map(first.map((camera) => {
    const screen = frame("scene", `What ${camera.name} sees`, "Connecting…");
    const caption = h(".caption", {}, h("b", {}, camera.name), h("span.quiet"));
    return [camera.id, h("a.card.camera", { href: link(camera) }, screen, caption)];
  }));
  const describe = () => {
    for (const [id, card] of cards) {
      const camera = cameras.find((each) => each.id === id);
      card.dataset.state = camera?.state;
      $("span.quiet", card).textContent = camera ? (camera.still.length ? "sees a still face · " : "") + stateOf(camera) : "removed";
    }
  };
  describe();
  repeat(signal, 2000, async () => describe((cameras = await get("api/cameras"))));
  let turn = 0;
  repeat(signal, 1000 / PICTURES_A_SECOND, async () => {
    const camera = cameras[turn++ % cameras.length];
    if (cards.has(camera?.id)) await showCamera($(".picture", cards.get(camera.id)), camera);
  });
  return h(".cameras", {}, [...cards.values()]);
}

export async function live({ signal }) {
  const [cameras, latest] = await Promise.all([get("api/cameras"), sightingList({}, LATEST, signal)]);
  const link = ({ id, still }) => (still.length ? `#/cameras/${id}` : `#/history?camera=${id}`);
  return [
    cameras.length
      ? cameraGrid(cameras, signal, link)
      : h("p.empty", {}, "There is no camera yet. ", h("a", { href: "#/cameras" }, "Add one.")),
    heading("Latest sightings", latest.news),
    latest.grid,
    h(".more", {}, h("a.button", { href: "#/history" }, "All history")),
  ];
}
