// The way to each person's likely faces, unknown faces grouped by person, and the user's latest corrections.

import { button, count, h, heading, timeOf } from "./dom.js";
import { lessonList } from "./lessons.js";
import { peopleRow } from "./likely.js";
import { closestLine, faceOf, nameVisitor } from "./naming.js";
import { call, changed, follow, get, repeat } from "./session.js";

const MOST_VISITORS = 100;
const STRIP = 6;

async function fetchVisitors() {
  const { body, headers } = await call(`api/visitors?limit=${MOST_VISITORS}`, { timeout: 60000 });
  return { visitors: body, grouping: headers.get("Facetrail-Grouping") === "true" };
}

function row(visitor) {
  const { sightings } = visitor;
  const last = sightings.find((sighting) => sighting.camera);
  const faces = sightings.slice(0, STRIP).map((each) => h("a", { href: `#/sightings/${each.id}` }, faceOf(each)));
  return h(".card.visitor", {},
    h(".about", {},
      h("b", {}, `Visitor ${visitor.visitor}`),
      h("span.quiet", {}, `seen ${count(sightings.length, "time")} · ${last ? `last ${timeOf(last.start)}` : "in recordings"}`),
      closestLine(sightings[0].id),
      button("Name…", () => nameVisitor(visitor), ".primary"),
    ),
    h(".strip", {}, faces),
  );
}

export async function review({ signal }) {
  const [{ visitors, grouping }, lessons, people] = await Promise.all([fetchVisitors(), get("api/lessons"), get("api/people")]);
  const news = h("button.news", { type: "button", onclick: changed });
  if (grouping) {
    news.textContent = "Still grouping…";
    let done = false;
    repeat(signal, 5000, async () => {
      done ||= !(await fetchVisitors()).grouping;
      news.textContent = done ? "Show all groups" : "Still grouping…";
    });
  }
  follow(signal, "api/lessons", lessons, (all) => all.map(({ id }) => id));
  return [
    people.length && heading("Find more faces of someone"),
    people.length && peopleRow(people),
    heading("Strangers who came back", news),
    h(".visitors", { "data-empty": "No unknown face has been seen twice." }, visitors.map(row)),
    h(".more", {}, h("a.button", { href: "#/history?unknown=true" }, "All unknown faces")),
    lessons.length && heading("Your latest changes"),
    lessons.length && lessonList(lessons),
  ];
}
