// Builds elements. Text from the service goes in only as text nodes and properties, never as markup.

export const $ = (selector, root = document) => root.querySelector(selector);

/** h("a.button", { href }, "Text"). Names with a dash, and role and list, are set as attributes. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (/-|^(role|list)$/.test(name)) element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);
export const field = (label, input, hint) => h("label.field", {}, label, input, hint && h("small", {}, hint));
export const heading = (text, ...beside) => h(".heading", {}, h("h2", {}, text), ...beside);
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString()} ${n === 1 ? one : many}`;
export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}`.replace(/([^.?])$/, "$1.");

export function timeOf(iso) {
  const [time, now] = [new Date(iso), new Date()];
  const day = time.toDateString() === now.toDateString() ? {} : { month: "short", day: "numeric" };
  const year = time.getFullYear() === now.getFullYear() ? {} : { year: "numeric" };
  return time.toLocaleString([], { ...year, ...day, hour: "numeric", minute: "2-digit" });
}

/** Say what is wrong in `line`, and lead to the field that it is about, if the form has it. */
export function showFailure(line, failure) {
  const form = line.closest("form");
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  line.textContent = failure ? sentence(failure.message) : "";
  const input = failure?.key && $(`[name="${failure.key}"]`, form);
  if (!input) return;
  input.ariaInvalid = true;
  input.focus();
}

/**
 * A modal form. Only its body scrolls, so the buttons and what has gone wrong are always in view.
 * `submit` gets the button that was used; what it throws is shown, and the form stays.
 */
export function dialog(title, body, buttons = [], submit = () => {}) {
  const error = h("p.error", { role: "alert" });
  const close = button(buttons.length ? "Cancel" : "Close", () => box.close());
  const form = h("form", {}, h("h2", {}, title), h(".body", {}, body), h(".buttons", {}, buttons, close), error);
  const box = h("dialog.card", { "aria-label": title, onclose: () => box.remove() }, form);
  let busy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    form.ariaBusy = busy = true;
    showFailure(error, null);
    try {
      await submit(event.submitter);
      box.close();
    } catch (failure) {
      showFailure(error, failure);
    }
    form.ariaBusy = busy = false;
  };
  document.body.append(box);
  box.showModal();
  return box;
}

export function confirm(title, text, action, submit, ...above) {
  const box = dialog(title, [...above, h("p", {}, text)], [h("button.danger", {}, action)], submit);
  $(".buttons", box).lastChild.focus();
}

let noticeTimer;

export function notice(text, ...actions) {
  clearTimeout(noticeTimer);
  $("#notice").replaceChildren(...(text ? [h("span", {}, text), ...actions] : []));
  noticeTimer = setTimeout(() => $("#notice").matches(":hover, :focus-within") || notice(""), 12000);
}

/** For a click whose failure has no form to show in. */
export const attempt = (work) => () => work().catch((error) => notice(sentence(error.message)));
