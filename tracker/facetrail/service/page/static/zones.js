// Draws and edits zones over a camera's picture, by pointer or keyboard. A zone is a list of
// corners, in shares of the picture.

import { button, field, h } from "./dom.js";

const SMALLEST = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const inside = (point) => point.map((value) => Math.round(Math.min(1, Math.max(0, value)) * 1000) / 1000);
export const rectangle = ([x, y], [u, v]) => [[x, y], [u, y], [u, v], [x, v]].map(inside);

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
  return element;
}

export function zoneEditor(screen, camera) {
  const zones = ["watch", "ignore"].flatMap((kind) => camera[kind].map((corners) => ({ kind, corners: structuredClone(corners) })));
  const drawing = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const handles = h("");
  const canvas = h(".zones", {}, screen, drawing, handles);
  const kind = h("select", {}, new Option("Ignore faces there", "ignore"), new Option("Watch only there", "watch"));
  const addCorner = button("Add a corner", () => {
    const { corners } = chosen;
    const next = (n) => corners[(n + 1) % corners.length];
    const lengths = corners.map(([x, y], n) => Math.hypot(x - next(n)[0], y - next(n)[1]));
    const n = lengths.indexOf(Math.max(...lengths));
    corners.splice(n + 1, 0, inside(corners[n].map((value, axis) => (value + next(n)[axis]) / 2)));
    rebuild();
  });
  const remove = button("Delete the zone", () => discard(chosen));
  let chosen = zones.at(-1);

  function pointOf({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return inside([(clientX - left) / width, (clientY - top) / height]);
  }

  function drag(event, move, end = () => {}) {
    event.preventDefault();
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (moved) => (move(pointOf(moved)), paint());
    canvas.onlostpointercapture = () => ((canvas.onpointermove = null), end());
  }

  function paint() {
    const still = camera.still.map(([x, y, w, t]) => ({ kind: "still", corners: rectangle([x, y], [x + w, y + t]) }));
    drawing.replaceChildren(...[...still, ...zones].map((zone) => {
      const shape = svg("polygon", { points: zone.corners.join(" "), class: `${zone.kind} ${zone === chosen ? "chosen" : ""}` });
      shape.zone = zone.kind === "still" ? null : zone;
      return shape;
    }));
    for (const handle of handles.children) {
      const [x, y] = handle.zone.corners[handle.corner];
      Object.assign(handle.style, { left: `${x * 100}%`, top: `${y * 100}%` });
    }
    addCorner.disabled = remove.disabled = !chosen;
  }

  function makeHandle(zone, corner) {
    const ariaLabel = `Corner ${corner + 1} of ${zone.kind === "watch" ? "watched" : "ignored"} zone ${zones.indexOf(zone) + 1}`;
    const handle = h(`button.handle.${zone.kind}`, { type: "button", ariaLabel, zone, corner });
    handle.onfocus = () => ((chosen = zone), paint());
    handle.onpointerdown = (event) => (handle.focus(), drag(event, (point) => (zone.corners[corner] = point)));
    handle.onkeydown = (event) => {
      if (event.key === "Delete") return discard(zone);
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      const step = event.shiftKey ? 0.05 : 0.01;
      zone.corners[corner] = inside(zone.corners[corner].map((value, axis) => value + ARROWS[event.key][axis] * step));
      paint();
    };
    return handle;
  }

  function rebuild() {
    handles.replaceChildren(...zones.flatMap((zone) => zone.corners.map((_, corner) => makeHandle(zone, corner))));
    paint();
  }

  function add(corners) {
    zones.push((chosen = { kind: kind.value, corners }));
    rebuild();
    return chosen;
  }

  function discard(zone) {
    zones.splice(zones.indexOf(zone), 1);
    chosen = zones.at(-1);
    rebuild();
  }

  // A drag draws a new zone, and a tap chooses the one under it.
  drawing.onpointerdown = (event) => {
    const [start, under] = [pointOf(event), event.target.zone];
    const zone = add(rectangle(start, start));
    drag(event, (point) => (zone.corners = rectangle(start, point)), () => {
      if (zone.corners[2].every((value, axis) => Math.abs(value - start[axis]) >= SMALLEST)) return;
      discard(zone);
      chosen = under ?? chosen;
      paint();
    });
  };
  const addOne = button("Add a zone", () => {
    add(rectangle([0.35, 0.35], [0.65, 0.65]));
    handles.children[handles.children.length - 4].focus();
  });
  rebuild();
  const hint = "Drag over the picture to draw one. Move a corner by dragging, or with the arrow keys.";
  const of = (wanted) => zones.filter((zone) => zone.kind === wanted).map((zone) => zone.corners);
  return {
    canvas,
    controls: h("", {}, field("A new zone", kind, hint), h(".actions", {}, addOne, addCorner, remove)),
    value: () => ({ watch: of("watch"), ignore: of("ignore") }),
  };
}
