// Shows the view that the address names. To add a view, write a module and list it here.
//
// A view is an async function of { id, query, signal, place, guard } that returns its elements.
// `signal` aborts when the view is left. `place` is where the user was, if they have been here before.
// A view that holds edits calls `guard({ unsaved, save })`, so that leaving asks about them.

import { camera, cameras } from "./cameras.js";
import { $, button, count, dialog, h, notice, sentence } from "./dom.js";
import { history as pastVisits, sighting } from "./history.js";
import { likely } from "./likely.js";
import { live } from "./live.js";
import { people, person } from "./people.js";
import { releasePictures } from "./pictures.js";
import { keepPlace, lastPlace, markEntry, returnTo } from "./places.js";
import { review } from "./review.js";
import { get, hasToken, repeat, session, signIn, signOut } from "./session.js";

const VIEWS = {
  "": live,
  history: pastVisits,
  "sightings/": sighting,
  review,
  "review/": likely,
  people,
  "people/": person,
  cameras,
  "cameras/": camera,
};
const SETS = { pretrained: "the pretrained set", builtin: "the built-in set" };
const STATUS_MS = 2000;

let leaving = new AbortController();
let problems = [];
let models = "";
let failed = false;
let shown = null; // { hash, entry } of the view on the screen
let edits = null;

function clear() {
  edits = null;
  leaving.abort();
  leaving = new AbortController();
  for (const box of document.querySelectorAll("dialog")) box.remove();
}

function showSignedIn(signedIn) {
  $("nav").hidden = $("#health").hidden = $("#sign-out").hidden = !signedIn;
  $("#sign-in").hidden = signedIn;
}

async function show() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    history.replaceState(null, "", location.pathname);
    return enter(linked);
  }
  clear();
  if (shown) keepPlace(shown.entry);
  showSignedIn(hasToken());
  if (!hasToken()) return;
  const { signal } = leaving;
  const [, name = "", id, query] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]+))?\??(.*)/) ?? [];
  const view = VIEWS[id ? `${name}/` : name] ?? live;
  const section = name.replace("sightings", "history");
  const [entry, { hash }] = [markEntry(Boolean(shown)), location];
  const place = lastPlace(entry);
  const guard = (given) => signal.aborted || (edits = given);
  let content;
  try {
    content = await view({ id, query: new URLSearchParams(query), signal, place, guard });
    failed = false;
  } catch (error) {
    failed = error.status !== 404 && error.status !== 422;
    const way = failed ? button("Try again", show) : h("a.button", { href: `#/${section}` }, "Back to the list");
    content = [h(".empty", {}, h("p", {}, sentence(error.message)), way)];
  }
  if (signal.aborted) return;
  shown = { hash, entry: failed ? null : entry };
  const hadFocus = document.activeElement.name;
  $("main").replaceChildren(...content.filter(Boolean));
  releasePictures({ keep: $("main") });
  for (const link of $("nav").children) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  const again = (hadFocus && $(`main [name="${hadFocus}"]`)) || $("main [data-focus]");
  (again || $("main")).focus({ preventScroll: true });
  returnTo(place);
}

/** `stay` is called unless the user lets `go` be. */
function unlessUnsaved(go, stay = () => {}) {
  if (!edits?.unsaved()) return go();
  const [{ save }, discard] = [edits, h("button.danger", {}, "Discard")];
  let gone = false;
  const buttons = [h("button.primary", {}, "Save"), discard];
  const box = dialog("Save your changes?", h("p", {}, "What you have changed here is not saved yet."), buttons, async (used) => {
    if (used !== discard) await save();
    gone = true;
    go();
  });
  box.addEventListener("close", () => gone || stay());
}

async function enter(token) {
  try {
    await signIn(token);
    await show();
  } catch (error) {
    showSignedIn(false);
    $("#sign-in .error").textContent = error.message;
  }
}

async function checkStatus() {
  if (!hasToken()) return;
  let silent = false;
  try {
    const status = await get("api/status");
    const unexplained = (line) => !status.problems.some((problem) => problem.startsWith(line));
    problems = [...status.problems, ...status.offline.map((name) => `${name} is offline`).filter(unexplained)];
    models = `Models in use: ${SETS[status.models] ?? `the folder ${status.models}`}`;
    if (failed) show();
  } catch (error) {
    silent = error.silent;
    problems = [silent ? "The service does not answer. The page shows how it last looked" : error.message];
  }
  if (!hasToken()) return;
  if ($("#models").textContent !== models) $("#models").textContent = models;
  document.body.classList.toggle("silent", silent);
  $("#health").classList.toggle("bad", problems.length > 0);
  const text = silent ? "Not answering" : problems.length ? count(problems.length, "problem") : "All is well";
  if ($("#health").textContent !== text) $("#health").textContent = text;
}

session.addEventListener("change", () => edits?.unsaved() || show());
session.addEventListener("signout", ({ detail }) => {
  clear();
  $("main").replaceChildren();
  releasePictures();
  notice("");
  [problems, models, failed, shown] = [[], "", false, null];
  document.body.classList.remove("silent");
  $("#health").textContent = $("#models").textContent = $("#sign-in input").value = "";
  $("#sign-in .error").textContent = detail;
  showSignedIn(false);
});
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  enter($("#sign-in input").value.trim());
};
$("#sign-out").onclick = () => unlessUnsaved(() => {
  history.replaceState(null, "", location.pathname); // a filter in the address may hold a name
  signOut();
});
$("#health").onclick = () => {
  const lines = problems.length ? problems : ["The service has no problem to report"];
  dialog("Status", [...lines, models].map((line) => h("p", {}, sentence(line))));
};
addEventListener("hashchange", () => {
  $("dialog")?.remove();
  if (edits?.unsaved() && location.hash === shown?.hash) return;
  // A link has made a new entry, which has no state yet. Back and Forward have left ours.
  unlessUnsaved(show, () => (history.state ? history.pushState({ entry: shown.entry }, "", shown.hash) : history.back()));
});
addEventListener("beforeunload", (event) => edits?.unsaved() && event.preventDefault());
addEventListener("pagehide", () => shown && keepPlace(shown.entry));

show();
repeat(new AbortController().signal, STATUS_MS, checkStatus);
