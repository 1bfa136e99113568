// Shows the view that the address names. To add a view, write a module and list it here.
//
// A view is an async function of { id, query, signal } that returns its elements. `signal` aborts
// when the view is left.

import { camera, cameras } from "./cameras.js";
import { $, button, count, dialog, h, notice, sentence } from "./dom.js";
import { history as pastVisits, sighting } from "./history.js";
import { live } from "./live.js";
import { people, person } from "./people.js";
import { releasePictures } from "./pictures.js";
import { review } from "./review.js";
import { get, hasToken, repeat, session, signIn, signOut } from "./session.js";

const VIEWS = {
  "": live,
  history: pastVisits,
  "sightings/": sighting,
  review,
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

function clear() {
  leaving.abort();
  leaving = new AbortController();
  for (const box of document.querySelectorAll("dialog")) box.remove();
}

function showSignedIn(signedIn) {
  $("nav").hidden = $("#health").hidden = $("#sign-out").hidden = !signedIn;
  $("#sign-in").hidden = signedIn;
}

async function show({ moved = false } = {}) {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    history.replaceState(null, "", location.pathname);
    return enter(linked);
  }
  clear();
  showSignedIn(hasToken());
  if (!hasToken()) return;
  const { signal } = leaving;
  const [, name = "", id, query] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]+))?\??(.*)/) ?? [];
  const view = VIEWS[id ? `${name}/` : name] ?? live;
  let content;
  try {
    content = await view({ id, query: new URLSearchParams(query), signal });
    failed = false;
  } catch (error) {
    failed = error.status !== 404;
    content = [h("p.empty", {}, sentence(error.message), " ", failed && button("Try again", show))];
  }
  if (signal.aborted) return;
  const hadFocus = document.activeElement.name;
  $("main").replaceChildren(...content.filter(Boolean));
  releasePictures({ keep: $("main") });
  for (const link of $("nav").children) {
    link.ariaCurrent = link.hash === `#/${name.replace("sightings", "history")}` ? "page" : null;
  }
  const again = hadFocus && $(`main [name="${hadFocus}"]`);
  (again || $("main")).focus({ preventScroll: true });
  if (moved) scrollTo(0, 0);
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
    silent = !error.status || error.status > 500;
    problems = [silent ? "The service does not answer. The page shows how it last looked" : error.message];
  }
  if (!hasToken()) return;
  if ($("#models").textContent !== models) $("#models").textContent = models;
  document.body.classList.toggle("silent", silent);
  $("#health").classList.toggle("bad", problems.length > 0);
  const text = silent ? "Not answering" : problems.length ? count(problems.length, "problem") : "All is well";
  if ($("#health").textContent !== text) $("#health").textContent = text;
}

session.addEventListener("change", () => show());
session.addEventListener("signout", ({ detail }) => {
  clear();
  $("main").replaceChildren();
  releasePictures();
  notice("");
  [problems, models, failed] = [[], "", false];
  document.body.classList.remove("silent");
  $("#health").textContent = $("#models").textContent = $("#sign-in input").value = "";
  $("#sign-in .error").textContent = detail;
  showSignedIn(false);
});
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  enter($("#sign-in input").value.trim());
};
$("#sign-out").onclick = () => {
  history.replaceState(null, "", location.pathname); // a filter in the address may hold a name
  signOut();
};
$("#health").onclick = () => {
  const lines = problems.length ? problems : ["The service has no problem to report"];
  dialog("Status", [...lines, models].map((line) => h("p", {}, sentence(line))));
};
addEventListener("hashchange", () => show({ moved: true }));

show();
repeat(new AbortController().signal, STATUS_MS, checkStatus);
