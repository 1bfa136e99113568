// Draws and edits zones over a camera's picture, by pointer or keyboard. A zone is a list of
// corners, in shares of the picture.
//
// A finger on the picture scrolls the page. It draws only after "Draw a zone", and moves the
// corners only of a zone that has been tapped or has just been made.

import { button, field, h } from "./dom.js";

const KINDS = ["watch", "ignore"];
const SMALLEST = 0.02;
const MOST_CORNERS = 100; // as the service has it
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const inside = (point) => point.map((value) => Math.round(Math.min(1, Math.max(0, value)) * 1000) / 1000);
export const rectangle = ([x, y], [u, v]) => [[x, y], [u, y], [u, v], [x, v]].map(inside);

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const shapeOf = ({ kind, corners }) => structuredClone({ kind, corners });
const isEdited = (zone) => !same(shapeOf(zone), zone.saved);
const isFlat = ({ corners }) => [0, 1].some((axis) => corners.every((corner) => corner[axis] === corners[0][axis]));
const begins = (event, meant) => event.isPrimary && event.button === 0 && (meant || event.pointerType === "mouse");

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
  return element;
}

/** `onchange` is called after whatever may have been an edit. */
export function zoneEditor(screen, camera, onchange) {
  // A zone's `saved` is its kind and its corners as the service has them, if it does.
  let zones = [];
  let deleted = [];
  let posters = [];
  let chosen, tapped;
  const drawing = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  const handles = h("");
  const canvas = h(".zones", {}, screen, drawing, handles);
  const kind = h("select", {}, new Option("Ignore faces there", "ignore"), new Option("Watch only there", "watch"));
  // It shows the chosen zone's kind, which a new zone takes too.
  kind.onchange = () => chosen && ((chosen.kind = kind.value), rebuild());
  const label = field("A new zone", kind, [
    h("span.for-mouse", {}, "Drag over the picture to draw a zone, and click one to choose it. Move a corner by dragging, or with the arrow keys."),
    h("span.for-touch", {}, " With a finger, press “Draw a zone” first. Tap a zone to choose it, and to move its corners."),
  ]);
  const addCorner = button("Add a corner", () => {
    const { corners } = chosen;
    const next = (n) => corners[(n + 1) % corners.length];
    const lengths = corners.map(([x, y], n) => Math.hypot(x - next(n)[0], y - next(n)[1]));
    const n = lengths.indexOf(Math.max(...lengths));
    corners.splice(n + 1, 0, inside(corners[n].map((value, axis) => (value + next(n)[axis]) / 2)));
    rebuild();
  });
  const remove = button("Delete the zone", () => discard(chosen));
  const draw = button("Draw a zone", () => arm(draw.ariaPressed !== "true"), ".for-touch");

  function arm(on) {
    draw.ariaPressed = String(on);
    canvas.classList.toggle("armed", on);
    if (on) canvas.scrollIntoView({ block: "center" });
  }

  function pointOf({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return inside([(clientX - left) / width, (clientY - top) / height]);
  }

  /** `end` is told whether the browser has taken the gesture for itself. */
  function drag(event, move, end) {
    event.preventDefault();
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (moved) => (move(pointOf(moved)), paint());
    canvas.onpointerup = canvas.onpointercancel = ({ type }) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      end(type === "pointercancel");
      paint();
    };
  }

  function paint() {
    const still = posters.map(([x, y, w, t]) => ({ kind: "still", corners: rectangle([x, y], [x + w, y + t]) }));
    drawing.replaceChildren(...[...still, ...zones].map((zone) => {
      const shape = svg("polygon", { points: zone.corners.join(" "), class: `${zone.kind} ${zone === chosen ? "chosen" : ""}` });
      shape.zone = zone.kind === "still" ? null : zone;
      return shape;
    }));
    for (const handle of handles.children) {
      const [x, y] = handle.zone.corners[handle.corner];
      Object.assign(handle.style, { left: `${x * 100}%`, top: `${y * 100}%` });
      handle.classList.toggle("loose", handle.zone === tapped);
    }
    if (chosen) kind.value = chosen.kind;
    label.firstChild.data = chosen ? "The chosen zone" : "A new zone";
    remove.disabled = !chosen;
    addCorner.disabled = !chosen || chosen.corners.length >= MOST_CORNERS;
    onchange();
  }

  function makeHandle(zone, corner) {
    const ariaLabel = `Corner ${corner + 1} of ${zone.kind === "watch" ? "watched" : "ignored"} zone ${zones.indexOf(zone) + 1}`;
    const handle = h(`button.handle.${zone.kind}`, { type: "button", ariaLabel, zone, corner });
    handle.onfocus = () => ((chosen = zone), paint());
    handle.onclick = () => ((chosen = tapped = zone), paint());
    handle.onpointerdown = (event) => {
      if (!begins(event, zone === tapped)) return;
      const before = zone.corners[corner];
      handle.focus();
      drag(event, (point) => (zone.corners[corner] = point), (cancelled) => cancelled && (zone.corners[corner] = before));
    };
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
    zones.push((chosen = tapped = { kind: kind.value, corners }));
    rebuild();
    return chosen;
  }

  function discard(zone) {
    zones = zones.filter((other) => other !== zone);
    deleted.push(zone);
    chosen = null;
    rebuild();
  }

  /** Take in the camera as the service has it now. What the user has not saved yet stays. */
  function follow(now) {
    if (canvas.onpointermove) return;
    const before = zones;
    const stored = KINDS.flatMap((kind) => now[kind].map((corners) => ({ kind, corners })));
    const exists = ({ saved }) => stored.some((shape) => same(shape, saved));
    zones = zones.filter((zone) => exists(zone) || isEdited(zone));
    deleted = deleted.filter(exists);
    for (const saved of stored) {
      if (![...zones, ...deleted].some((zone) => same(zone.saved, saved))) zones.push({ ...shapeOf(saved), saved });
    }
    if (!zones.includes(chosen)) chosen = null; // or setting the kind for a new zone would change an old one
    const moved = !same(posters, now.still);
    posters = now.still;
    if (zones.length !== before.length || zones.some((zone, n) => zone !== before[n])) rebuild();
    else if (moved) paint();
  }

  /** Hand `send` the zones to add and to remove. Once it has ended, they count as saved. */
  async function save(send) {
    const edited = zones.filter(isEdited);
    if (edited.some(isFlat)) {
      chosen = tapped = edited.find(isFlat);
      paint();
      throw new Error("The chosen zone has no area. Move one of its corners, or delete it.");
    }
    const sent = edited.map(shapeOf);
    const byKind = (shapes) => Object.fromEntries(KINDS.flatMap((kind) => {
      const found = shapes.filter((shape) => shape?.kind === kind).map((shape) => shape.corners);
      return found.length ? [[kind, found]] : [];
    }));
    const answer = await send({ add: byKind(sent), remove: byKind([...edited, ...deleted].map((zone) => zone.saved)) });
    edited.forEach((zone, n) => (zone.saved = sent[n]));
    chosen = tapped = null;
    paint();
    return answer;
  }

  // A drag draws a new zone, and a tap or a click chooses the one under it.
  drawing.onclick = (event) => {
    chosen = tapped = event.target.zone;
    paint();
  };
  drawing.onpointerdown = (event) => {
    if (!begins(event, draw.ariaPressed === "true")) return;
    const [start, under] = [pointOf(event), event.target.zone];
    const zone = { kind: kind.value, corners: rectangle(start, start) };
    drag(event, (point) => (zone.corners = rectangle(start, point)), (cancelled) => {
      if (!cancelled && zone.corners[2].every((value, axis) => Math.abs(value - start[axis]) >= SMALLEST)) {
        tapped = zone;
        arm(false);
        return rebuild();
      }
      discard(zone);
      chosen = under;
    });
    zones.push((chosen = zone));
  };
  const addOne = button("Add a zone", () => {
    add(rectangle([0.35, 0.35], [0.65, 0.65]));
    handles.children[handles.children.length - 4].focus();
  });
  arm(false);
  follow(camera);
  paint();
  const controls = h("", {}, label, h(".actions", {}, draw, addOne, addCorner, remove));
  const unsaved = () => zones.some(isEdited) || deleted.some((zone) => zone.saved);
  return { canvas, controls, follow, save, unsaved };
}
