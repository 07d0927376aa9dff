// Shows controls and a picture. Python draws the picture; this sends it the controls' positions.

const RETRY_MS = 1000;
const MOST_TRIES = 30;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function slider(parent, control, pick) {
  const box = element("span", parent, { className: "tl-control" });
  element("span", box, { textContent: control.label });
  const step = (by) => () => {
    input.valueAsNumber += by;
    pick(input.valueAsNumber);
  };
  element("button", box, { textContent: "‹", ariaLabel: `previous ${control.label}`, onclick: step(-1) });
  const input = element("input", box, { type: "range", min: 0, ariaLabel: control.label });
  element("button", box, { textContent: "›", ariaLabel: `next ${control.label}`, onclick: step(1) });
  const output = element("output", box);
  input.oninput = () => pick(input.valueAsNumber);
  return (now, settled) => {
    input.max = now.count - 1;
    if (settled) input.value = now.index;
    input.dataset.index = now.index;
    input.ariaValueText = output.textContent = now.text;
  };
}

function buttons(parent, control, pick) {
  const box = element("span", parent, { className: `tl-control ${control.stacked ? "stacked" : ""}` });
  if (control.label) element("span", box, { textContent: control.label });
  const all = control.choices.map((html, index) =>
    element("button", box, { innerHTML: html, onclick: () => pick(index) }),
  );
  return (now) => all.forEach((button, index) => (button.ariaPressed = String(index === now.index)));
}

function followPointer(root, picture) {
  const tip = element("div", root, { className: "tl-tip", hidden: true });
  const clear = () => {
    tip.hidden = true;
    picture.querySelectorAll(".linked").forEach((cell) => cell.classList.remove("linked"));
  };
  picture.onpointerleave = clear;
  picture.onpointermove = (event) => {
    clear();
    const cell = event.target.closest("[data-tip], [data-link]");
    if (cell?.dataset.link) {
      const twins = picture.querySelectorAll(`[data-link="${CSS.escape(cell.dataset.link)}"]`);
      twins.forEach((twin) => twin.classList.add("linked"));
    }
    if (!cell?.dataset.tip) return;
    tip.textContent = cell.dataset.tip;
    tip.hidden = false;
    const frame = root.getBoundingClientRect();
    const left = Math.min(event.clientX - frame.left + 12, frame.width - tip.offsetWidth);
    tip.style.left = `${Math.max(0, left)}px`;
    tip.style.top = `${Math.max(0, event.clientY - frame.top - tip.offsetHeight - 12)}px`;
  };
}

// anywidget drops every message to a widget that took over 2 s to load, as one can during Run All.
async function takeUpdatesDirectly(model) {
  const own = await model.widget_manager?.get_model(model.get("key"));
  own?.comm?.on_msg(({ content: { data } }) => data.method === "update" && own.set_state(data.state));
}

function render({ model, el }) {
  takeUpdatesDirectly(model).catch(console.warn);
  const root = element("div", el, { className: "tl tl-live" });
  // The still picture in the next output is for exports and for a notebook with no kernel.
  const still = `.tl-still-${model.get("key")}`;
  element("style", root, { textContent: `${still}, .jp-OutputArea-child:has(${still}) { display: none !important; }` });
  element("div", root, { innerHTML: model.get("intro") });
  const bar = element("div", root, { className: "tl-controls" });
  const picture = element("div", root, { className: "tl-picture" });
  followPointer(root, picture);
  // Arrow keys move a slider here, not JupyterLab's cell selection.
  bar.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
  bar.dataset.lmSuppressShortcuts = "true";

  // The positions that Python has yet to draw, or null. One request is in flight at a time, and is
  // repeated until it is answered, so neither a fast drag nor a lost message leaves the picture behind.
  let wanted = null;
  let retry = null;
  let tries = 0;
  const request = () => {
    clearTimeout(retry);
    model.send(wanted);
    if (++tries < MOST_TRIES) retry = setTimeout(request, RETRY_MS);
    else wanted = null;
  };
  const updaters = model.get("view").controls.map((control) =>
    (control.choices ? buttons : slider)(bar, control, (index) => {
      const idle = wanted === null;
      wanted = { ...(wanted ?? model.get("view").picks), [control.name]: index };
      tries = 0;
      if (idle) request();
    }),
  );
  const update = () => {
    const view = model.get("view");
    if (wanted && Object.keys(wanted).some((name) => wanted[name] !== view.picks[name])) {
      request();
    } else {
      wanted = null;
      clearTimeout(retry);
    }
    // A reply to an earlier position must not pull a slider back while it is being dragged.
    view.controls.forEach((control, index) => updaters[index](control, wanted === null));
    picture.innerHTML = view.html;
  };
  model.on("change:view", update);
  update();
  return () => {
    clearTimeout(retry);
    model.off("change:view", update);
  };
}

export default { render };
