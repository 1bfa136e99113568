// Adding a camera, and one camera's zones and settings.

import { $, attempt, button, confirm, dialog, field, h, heading, notice, showFailure } from "./dom.js";
import { cameraGrid, showCamera, stateOf } from "./live.js";
import { frame, sayIn, showIn } from "./pictures.js";
import { call, changed, get, repeat, send } from "./session.js";
import { rectangle, zoneEditor } from "./zones.js";

const UNTESTED = "Test it to see its picture";

const text = (options) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...options });

/** The dialog that adds a camera, or edits this one. `done` gets the function that sends it. */
function connect(camera, done) {
  const path = camera ? `api/cameras/${camera.id}` : "api/cameras";
  const kept = camera?.login ? "As it is" : "";
  const inputs = {
    name: text({ maxLength: 100, required: true, autofocus: !camera }),
    source: text({ required: true, inputMode: "url", placeholder: "rtsp://192.168.1.20/stream1", autofocus: Boolean(camera) }),
    substream: text({ inputMode: "url", placeholder: "rtsp://192.168.1.20/stream2" }),
    username: text({ placeholder: kept }),
    password: text({ type: "password", autocomplete: "new-password", placeholder: kept }),
  };
  for (const [name, input] of Object.entries(inputs)) Object.assign(input, { name, defaultValue: camera?.[name] ?? "" });
  const { name, source, substream, username, password } = inputs;
  const open = h("input", { type: "checkbox", onchange: () => (username.disabled = password.disabled = open.checked) });
  const screen = frame("scene", "What the camera sees", UNTESTED);
  const body = [
    field("Name", name, camera && "If you change it, earlier sightings stay under the old one."),
    field("Address", source),
    field("Address of its small stream", substream, "Optional. The large one is then decoded only when something moves."),
    h(".pair", {}, field("Username", username), field("Password", password)),
    camera?.login && h("label.tick", {}, open, "It needs no login"),
    screen,
  ];

  /** Only what was edited, since an address is shown without its secrets. */
  function table() {
    const edited = Object.values(inputs).filter((input) => input.value !== input.defaultValue);
    const values = Object.fromEntries(edited.map((input) => [input.name, input === password ? input.value : input.value.trim()]));
    return { ...(camera ? {} : { source: "" }), ...values, ...(open.checked ? { username: null, password: null } : {}) };
  }

  // A result is about what was typed when the test began, so any edit and any new test withdraws it.
  let testing = new AbortController();
  function withdraw(saying = UNTESTED) {
    testing.abort();
    testing = new AbortController();
    sayIn(screen, saying);
    showFailure($(".error", box), null);
  }

  async function test() {
    withdraw("Connecting…");
    const [{ signal }, result] = [testing, frame("scene", screen.dataset.alt, "No picture")];
    screen.scrollIntoView({ block: "nearest" });
    const failure = await call(`${path}/test`, { method: "POST", json: table(), signal })
      .then(({ body: shot }) => showIn(result, shot))
      .catch((error) => error);
    if (signal.aborted) return;
    screen.replaceChildren(...result.children);
    showFailure($(".error", box), failure);
  }

  const buttons = [h("button.primary", {}, camera ? "Save" : "Add"), button("Test", test)];
  const box = dialog(camera ? `Edit ${camera.name}` : "Add a camera", body, buttons, async () => {
    withdraw();
    await done((edits) => send(camera ? "PATCH" : "POST", path, { ...edits, ...table() }));
  });
  box.oninput = () => withdraw();
  box.addEventListener("close", () => testing.abort());
}

export async function cameras({ signal }) {
  const add = () => connect(null, async (submit) => (location.hash = `#/cameras/${(await submit()).id}`));
  return [
    heading("Cameras", button("Add a camera…", add, ".primary")),
    cameraGrid(await get("api/cameras"), signal, ({ id }) => `#/cameras/${id}`),
  ];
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
export async function camera({ id, signal, guard }) {
  const path = `api/cameras/${id}`;
  const first = await get(path);
  const screen = frame("whole", `What ${first.name} sees`, "Connecting…");
  await showCamera(screen, first).catch(() => {}); // its shape decides where the rest goes
  const pending = h("span.quiet");
  const zones = zoneEditor(screen, first, () => queueMicrotask(showPending));
  const state = h("span.quiet", {}, stateOf(first));
  const minFace = h("input", { name: "min_face", type: "number", min: 10, max: 4000, step: "any", placeholder: "automatic", value: first.min_face ?? "" });
  const clips = h("input", { type: "checkbox", checked: first.clips });
  const touched = new Set();
  minFace.oninput = () => (touched.add("min_face"), showPending());
  clips.oninput = () => (touched.add("clips"), showPending());
  const typed = () => ({ min_face: minFace.value ? Number(minFace.value) : null, clips: clips.checked });
  let [shown, writes, writing] = [first, 0, 0];
  const offer = stillFaces(path, () => shown, apply);

  const address = h("p.quiet.lines");
  const error = h("p.error", { role: "alert" });
  const unsaved = () => zones.unsaved() || [...touched].some((key) => typed()[key] !== shown[key]);

  function showPending() {
    pending.textContent = unsaved() ? "Not saved yet" : "";
  }

  function follow(now) {
    address.textContent = [now.source, now.substream, !now.added && "It is in the configuration file, which stays as it is."].filter(Boolean).join("\n");
    zones.follow((shown = now));
    state.textContent = stateOf(now);
    offer.hidden = !now.still.length || (offer.hidden && zones.canvas.matches(":hover, :focus-within")); // it moves the picture
    if (!touched.has("min_face") && typed().min_face !== now.min_face) minFace.value = now.min_face ?? "";
    if (!touched.has("clips")) clips.checked = now.clips;
    showPending();
  }

  async function apply(request) {
    writing++;
    follow(await request().finally(() => (writing--, writes++)));
  }

  function removed() {
    guard(null);
    notice(`${first.name} has been removed or renamed.`);
    location.replace("#/cameras");
  }

  /** Hand `submit` what is not saved yet. */
  async function save(submit = (edits) => send("PATCH", path, edits)) {
    const values = Object.entries(typed()).filter(([key]) => touched.has(key));
    await apply(async () => {
      const now = await zones.save((edits) => submit({ ...edits, ...Object.fromEntries(values) }));
      for (const [key, value] of values) if (typed()[key] === value) touched.delete(key);
      return now;
    });
    notice("Saved. It applies at once.");
  }

  follow(first);
  guard({ unsaved, save });
  repeat(signal, 1000, async () => {
    const before = writes;
    const now = await get(path).catch((failure) => failure);
    if (writing || writes !== before || signal.aborted) return; // it may date from before a change
    if (now.status === 404) return removed();
    if (now instanceof Error) return void (now.silent && (state.textContent = stateOf(null)));
    follow(now);
    await showCamera(screen, now);
  });
  const onsubmit = (event) => {
    event.preventDefault();
    showFailure(error, null);
    save().catch((failure) => showFailure(error, failure));
  };
  const edit = () => connect(shown, async (submit) => {
    await save(submit);
    if (shown.id !== first.id) location.replace(`#/cameras/${shown.id}`);
    else if (shown.name !== first.name) changed();
  });
  const remove = () => confirm(`Remove ${first.name}?`, "Its zones go with it. Its sightings stay in the history.", "Remove", async () => {
    await apply(() => send("DELETE", path).then(() => shown));
    guard(null);
    location.replace("#/cameras");
  });
  return [
    heading(first.name, state),
    offer,
    h(".detail", {}, zones.canvas, h("form.side.wide", { onsubmit },
      zones.controls,
      field("Smallest face, in pixels", minFace, "Smaller faces are not reported. Halving it costs four times the work."),
      h("label.tick", {}, clips, "Keep a clip of each visit"),
      h(".bar", {}, h("button.primary", {}, "Save"), pending, error),
      first.added && h(".actions", {}, button("Edit or test…", edit), button("Remove…", remove, ".danger")),
      address,
    )),
  ];
}
