"use strict";
// Text from the service reaches the page only through textContent and properties, never as markup.

const REFRESH_MS = 2000;
const REGROUP_MS = 30000;
const GROUPING_MS = 3000; // while the service is still finding more
const PICTURES_A_SECOND = 12; // shared among the cameras, so that looking costs little
const PAGE_SIZE = 28;
const MOST_SIGHTINGS = 280;
const MOST_VISITORS = 7;
const MOST_PORTRAITS = 12;

const $ = (selector, root = document) => root.querySelector(selector);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const count = (n, one, many) => `${n} ${n === 1 ? one : many}`;
const pictureOf = (sighting) => `api/sightings/${sighting.id}/picture`;

let token = localStorage.getItem("facetrail-token");
let shownSightings = PAGE_SIZE;
let latestRefresh = 0;
let regroupAt = 0;
let saveName = null;
let noticeTimer = null;

async function call(path, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) });
  if (response.ok) return response;
  if (response.status === 401 && token) signOut("That token is not the right one.");
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : response.statusText);
}

const get = async (path) => (await call(path)).json();

async function showPicture(image, path) {
  const url = URL.createObjectURL(await (await call(path)).blob());
  URL.revokeObjectURL(image.src);
  image.src = url;
  image.hidden = false;
}

// Cards are kept from one refresh to the next, and with them their pictures and the focus.
function showCards(list, template, items, fill) {
  const old = new Map([...list.children].map((card) => [card.dataset.id, card]));
  const wanted = new Set(items.map((item) => String(item.id)));
  for (const [id, card] of old) {
    if (wanted.has(id)) continue;
    URL.revokeObjectURL($("img", card).src);
    card.remove();
  }
  items.forEach((item, index) => {
    const card = old.get(String(item.id)) ?? $(template).content.firstElementChild.cloneNode(true);
    card.dataset.id = item.id;
    if (list.children[index] !== card) list.insertBefore(card, list.children[index] ?? null);
    fill(card, item);
  });
}

function fillCamera(card, camera) {
  const [analysed, received] = [camera.analysed_rate, camera.received_rate].map(Math.round);
  const rate = `${camera.overloaded ? `${analysed} of ${received}` : analysed} frames a second`;
  const image = $("img", card);
  card.dataset.state = camera.state;
  $("b", card).textContent = camera.name;
  $("span", card).textContent = camera.state === "live" ? rate : camera.state;
  $("p", card).textContent = camera.message;
  image.alt = `What ${camera.name} sees`;
  if (camera.state === "offline") image.hidden = true;
}

function fillFace(card, { title, where, when, picture, version, action, primary, onclick }) {
  $("b", card).textContent = $("b", card).title = title;
  $(".where", card).textContent = where;
  $(".when", card).textContent = when;
  Object.assign($("button", card), { textContent: action, onclick });
  $("button", card).classList.toggle("primary", primary);
  if (card.dataset.version === version) return;
  card.dataset.version = version;
  showPicture($("img", card), picture).catch(() => {}); // a very short visit has no picture
}

function timeOf(iso) {
  const time = new Date(iso);
  const today = time.toDateString() === new Date().toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  return time.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

function fillSighting(card, sighting) {
  const seconds = Math.ceil((Date.parse(sighting.end) - Date.parse(sighting.start)) / 1000);
  const length = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  const save = (name) => call(`api/sightings/${sighting.id}/name`, "PUT", { name });
  fillFace(card, {
    title: sighting.name ?? "Unknown",
    where: sighting.camera,
    when: `${timeOf(sighting.start)} · ${sighting.present ? "here now" : length}`,
    picture: pictureOf(sighting),
    version: sighting.end,
    action: sighting.name ? "Correct…" : "Name…",
    primary: !sighting.name,
    onclick: () => askName([sighting], sighting.name, save),
  });
}

function fillVisitor(card, { id, sightings }) {
  const save = (name, without) => call(`api/visitors/${id}/name`, "PUT", { name, without });
  const live = sightings.find((sighting) => sighting.camera);
  fillFace(card, {
    title: `Visitor ${id}`,
    where: `seen ${sightings.length} times`,
    when: live ? `last ${timeOf(live.start)}` : "in recordings",
    picture: pictureOf(sightings[0]),
    version: String(sightings[0].id),
    action: "Name all…",
    primary: true,
    onclick: () => askName(sightings.slice(0, MOST_PORTRAITS), null, save),
  });
}

async function refreshVisitors() {
  if (Date.now() < regroupAt) return;
  regroupAt = Date.now() + REGROUP_MS;
  const answer = await call(`api/visitors?limit=${MOST_VISITORS}`).catch(() => null);
  if (answer?.headers.get("Facetrail-Grouping") === "true") regroupAt = Date.now() + GROUPING_MS;
  const found = (await answer?.json().catch(() => null)) ?? [];
  const visitors = found.map(({ visitor, sightings }) => ({ id: visitor, sightings }));
  $("#returning").hidden = !visitors.length;
  showCards($("#visitors"), "#face", visitors, fillVisitor);
}

function showPeople(people) {
  const names = people.map((person) => person.name);
  const who = $("#who");
  if (who.dataset.names === JSON.stringify(names)) return;
  who.dataset.names = JSON.stringify(names);
  const chosen = who.value;
  who.replaceChildren(new Option("Everyone", ""), new Option("Unknown faces", "unknown=true"));
  for (const person of names) who.add(new Option(person, `${new URLSearchParams({ person })}`));
  who.value = chosen;
  who.selectedIndex = Math.max(0, who.selectedIndex);
  $("#names").replaceChildren(...names.map((name) => new Option("", name)));
}

function showProblems(problems) {
  const list = $("#problems");
  if (list.textContent === problems.join("")) return;
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  list.replaceChildren(...problems.map(item));
}

async function refresh() {
  const turn = ++latestRefresh;
  try {
    const [status, cameras, people, sightings] = await Promise.all([
      get("api/status"),
      get("api/cameras"),
      get("api/people"),
      get(`api/sightings?limit=${shownSightings + 1}&${$("#who").value}`),
    ]);
    if (turn !== latestRefresh || !token) return;
    const online = cameras.filter((camera) => camera.state === "live").length;
    $("#summary").textContent =
      `${online} of ${count(cameras.length, "camera", "cameras")} online · ` +
      `${count(people.length, "person", "people")} enrolled`;
    showProblems(status.problems);
    showPeople(people);
    showCards($("#cameras"), "#camera", cameras, fillCamera);
    showCards($("#sightings"), "#face", sightings.slice(0, shownSightings), fillSighting);
    $("#no-sightings").hidden = sightings.length > 0;
    $("#more").hidden = sightings.length <= shownSightings || shownSightings >= MOST_SIGHTINGS;
  } catch (error) {
    const silent = error instanceof TypeError;
    showProblems([silent ? "The service does not answer. This is how it last looked." : error.message]);
  }
  if (token) showSignedIn(true);
}

async function refreshPictures() {
  const cards = [...$("#cameras").children].filter(
    (card) => card.dataset.state === "live" || (card.dataset.state === "ended" && !$("img", card).src),
  );
  for (const card of cards) {
    const width = Math.max(160, Math.min(1920, Math.round(card.clientWidth * devicePixelRatio)));
    const path = `api/cameras/${card.dataset.id}/picture?width=${width}`;
    // The next refresh says why a picture is missing.
    await showPicture($("img", card), path).catch(() => {});
    await pause(1000 / PICTURES_A_SECOND);
  }
}

function askName(sightings, name, save) {
  const dialog = $("#naming");
  saveName = save;
  $("h2", dialog).textContent = name ? `If this is not ${name}, who is it?` : "Who is this?";
  $("#not-them").hidden = !name;
  $("#untick").hidden = sightings.length < 2;
  $("#person").value = $(".error", dialog).textContent = "";
  showCards($("#portraits"), "#portrait", sightings, (card, sighting) => {
    $("input", card).checked = true;
    showPicture($("img", card), pictureOf(sighting)).catch(() => {});
  });
  dialog.showModal();
}

async function submitName(name) {
  const buttons = $("#naming").querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  try {
    const unticked = [...$("#portraits").children].filter((card) => !$("input", card).checked);
    const without = unticked.map((card) => Number(card.dataset.id));
    const { notes } = await (await saveName(name, without)).json();
    regroupAt = 0;
    $("#naming").close();
    $("#notice").textContent = ["Saved.", ...notes].join(" ");
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => ($("#notice").textContent = ""), notes.length ? 10000 : 2500);
    refresh();
  } catch (error) {
    $("#naming .error").textContent = error.message;
  }
  for (const button of buttons) button.disabled = false;
}

function showSignedIn(signedIn) {
  $("main").hidden = $("#sign-out").hidden = !signedIn;
  $("#sign-in").hidden = signedIn;
}

function signIn(typed) {
  if (!/^[!-~]+$/.test(typed)) return signOut("That token is not the right one.");
  token = typed;
  regroupAt = 0;
  localStorage.setItem("facetrail-token", token);
  refresh();
}

function signOut(reason) {
  token = null;
  localStorage.removeItem("facetrail-token");
  $("#naming").close();
  $("#summary").textContent = $("#sign-in input").value = "";
  $("#sign-in .error").textContent = reason;
  showSignedIn(false);
}

function signInFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return;
  history.replaceState(null, "", location.pathname);
  signIn(given);
}

async function repeat(job, ms) {
  for (;;) {
    if (token && !document.hidden) await job();
    await pause(ms);
  }
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("#sign-in input").value.trim());
};
$("#naming form").onsubmit = (event) => {
  event.preventDefault();
  submitName($("#person").value);
};
$("#not-them").onclick = () => submitName(null);
$("#cancel").onclick = () => $("#naming").close();
$("#sign-out").onclick = () => signOut("");
$("#who").onchange = refresh;
$("#more").onclick = () => {
  shownSightings += PAGE_SIZE;
  refresh();
};
window.onhashchange = signInFromLink;

signInFromLink();
if (!token) signOut("");
repeat(refresh, REFRESH_MS);
repeat(refreshPictures, 50);
repeat(refreshVisitors, 200);
