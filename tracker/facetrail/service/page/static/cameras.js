// Adding a camera, and one camera's zones and settings.

import { attempt, button, confirm, dialog, field, h, heading, notice } from "./dom.js";
import { cameraGrid, showCamera, stateOf } from "./live.js";
import { frame, sayIn, showIn } from "./pictures.js";
import { get, repeat, send } from "./session.js";
import { rectangle, zoneEditor } from "./zones.js";

const text = (options) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...options });
const filled = (inputs) => Object.fromEntries(inputs.filter(({ value }) => value).map(({ name, value }) => [name, value]));

function loginInputs() {
  const inputs = [text({ name: "username" }), text({ name: "password", type: "password", autocomplete: "new-password" })];
  return { inputs, element: h(".pair", {}, field("Username", inputs[0]), field("Password", inputs[1])) };
}

function addCamera() {
  const name = text({ name: "name", maxLength: 100, required: true, autofocus: true });
  const source = text({ name: "source", required: true, inputMode: "url", placeholder: "rtsp://192.168.1.20/stream1" });
  const substream = text({ name: "substream", inputMode: "url", placeholder: "rtsp://192.168.1.20/stream2" });
  const small = field("Address of its small stream", substream, "Optional. The large one is then decoded only when something moves.");
  const login = loginInputs();
  const screen = frame("scene", "What the camera sees", "Test it to see its picture");
  const test = h("button", { formNoValidate: true }, "Test");
  const body = [field("Name", name), field("Address", source), small, login.element, screen];
  dialog("Add a camera", body, [h("button.primary", {}, "Add"), test], async (used) => {
    const table = { source: "", ...filled([name, source, substream, ...login.inputs]) };
    if (used !== test) return void (location.hash = `#/cameras/${(await send("POST", "api/cameras", table)).id}`);
    sayIn(screen, "Connecting…");
    const shot = await send("POST", "api/cameras/test", table).finally(() => sayIn(screen, "No picture"));
    await showIn(screen, shot);
    return false;
  });
}

export async function cameras({ signal }) {
  const all = await get("api/cameras");
  return [
    heading("Cameras", button("Add a camera…", addCamera, ".primary")),
    all.length ? cameraGrid(all, signal, ({ id }) => `#/cameras/${id}`) : h("p.empty", {}, "There is no camera yet."),
  ];
}

function changeLogin(path) {
  const { inputs, element } = loginInputs();
  dialog("Change the login", element, [h("button.primary", {}, "Save")], async () => {
    await send("PATCH", path, filled(inputs));
    notice("Saved.");
  });
}

/** `apply` shows the camera that a request answers with. */
function stillFaces(path, shown, apply) {
  const margin = ([left, top, width, height]) => rectangle([left - width / 3, top - height / 3], [left + width * 1.33, top + height * 1.33]);
  const ignore = () => send("PATCH", path, { add: { ignore: shown().still.map(margin) } });
  const report = () => send("DELETE", `${path}/still`).then(() => get(path));
  return h(".card.offer", { hidden: !shown().still.length },
    h("p", {}, "A face that never changes, such as a poster's, is marked in yellow. It raises no alert any more."),
    h(".actions", {},
      button("Ignore that place", attempt(() => apply(ignore)), ".primary"),
      button("It is a person", attempt(() => apply(report))),
    ),
  );
}

// Other devices may change the camera while this page is open. So it follows them in all that the
// user has not touched, and saves only what the user has.
export async function camera({ id, signal }) {
  const path = `api/cameras/${id}`;
  const first = await get(path);
  const screen = frame("whole", `What ${first.name} sees`, "Connecting…");
  await showCamera(screen, first).catch(() => {}); // its shape decides where the rest goes
  const zones = zoneEditor(screen, first);
  const state = h("span.quiet", {}, stateOf(first));
  const minFace = h("input", { type: "number", min: 10, max: 4000, step: "any", placeholder: "automatic", value: first.min_face ?? "" });
  const clips = h("input", { type: "checkbox", checked: first.clips });
  const touched = new Set();
  minFace.oninput = () => touched.add("min_face");
  clips.oninput = () => touched.add("clips");
  const typed = () => ({ min_face: minFace.value ? Number(minFace.value) : null, clips: clips.checked });
  let [shown, writes, writing] = [first, 0, 0];
  const offer = stillFaces(path, () => shown, apply);

  function follow(now) {
    zones.follow((shown = now));
    state.textContent = stateOf(now);
    offer.hidden = !now.still.length || (offer.hidden && zones.canvas.matches(":hover, :focus-within")); // it moves the picture
    if (!touched.has("min_face") && typed().min_face !== now.min_face) minFace.value = now.min_face ?? "";
    if (!touched.has("clips")) clips.checked = now.clips;
  }

  async function apply(request) {
    writing++;
    follow(await request().finally(() => (writing--, writes++)));
  }

  repeat(signal, 1000, async () => {
    const before = writes;
    const now = await get(path);
    if (!writing && writes === before) follow(now); // else it may date from before a change
    await showCamera(screen, now);
  });
  const save = attempt(async () => {
    const values = Object.entries(typed()).filter(([key]) => touched.has(key));
    await apply(async () => {
      const now = await zones.save((edits) => send("PATCH", path, { ...edits, ...Object.fromEntries(values) }));
      for (const [key, value] of values) if (typed()[key] === value) touched.delete(key);
      return now;
    });
    notice("Saved. It applies at once.");
  });
  const remove = () => confirm(`Remove ${first.name}?`, "Its sightings stay in the history.", "Remove", async () => {
    await send("DELETE", path);
    location.replace("#/cameras");
  });
  return [
    heading(first.name, state),
    offer,
    h(".detail", {}, zones.canvas, h("form.side.wide", { onsubmit: (event) => (event.preventDefault(), save()) },
      zones.controls,
      field("Smallest face, in pixels", minFace, "Smaller faces are not reported. Halving it costs four times the work."),
      h("label.tick", {}, clips, "Keep a clip of each visit"),
      h(".stack", {},
        h("button.primary", {}, "Save"),
        first.added && button("Change the login…", () => changeLogin(path)),
        first.added && button("Remove…", remove, ".danger"),
      ),
      h("p.quiet", {}, first.source, first.source && h("br"), !first.added && "It is in the configuration file, which stays as it is."),
    )),
  ];
}
