// Marking evidence: by mouse, by touch, and by a cursor that the arrow keys move.

import { readTexts } from "./texts.js";

const SEGMENTERS = {
  sentence: new Intl.Segmenter(undefined, { granularity: "sentence" }),
  word: new Intl.Segmenter(undefined, { granularity: "word" }),
};
const MOVES = {
  ArrowDown: ["sentence", 1],
  ArrowUp: ["sentence", -1],
  ArrowRight: ["word", 1],
  ArrowLeft: ["word", -1],
};

/** The first sentence or word after `offset` (or before it), as a range. */
function unitFrom(text, offset, unit, direction) {
  const segments = SEGMENTERS[unit].segment(text.value);
  for (let found; (found = segments.containing(direction > 0 ? offset : offset - 1)); ) {
    const end = found.index + found.segment.length;
    const range = text.trimmed(direction > 0 ? [offset, end] : [found.index, offset]);
    if (range) return range;
    offset = direction > 0 ? end : found.index;
  }
  return null;
}

export class Evidence {
  #cursor = null;

  /** Listeners on the document end with `signal`. */
  constructor(scope, onChange, signal) {
    this.texts = readTexts(scope);
    this.list = scope.querySelector("#marked");
    this.onChange = onChange;
    for (const text of this.texts) {
      text.element.addEventListener("keydown", (event) => this.#onKey(text, event));
    }
    // A finger goes on adjusting its selection after it lifts, so it gets a button.
    const button = scope.querySelector("#mark-selection");
    let touching = false;
    const on = (name, listener) => document.addEventListener(name, listener, { signal });
    on("pointerdown", (event) => (touching = event.pointerType !== "mouse"));
    on("selectionchange", () => (button.hidden = !(touching && this.#anySelected())));
    on("pointerup", (event) => {
      if (touching || event.button !== 0 || this.#cursorIsSelection()) return;
      this.markSelection();
      // Someone with a mouse expects Space and the arrows to scroll.
      for (const text of this.texts) text.element.blur();
    });
    button.addEventListener("pointerdown", (event) => event.preventDefault());
    button.addEventListener("click", () => this.markSelection());
  }

  get spans() {
    return this.texts.flatMap((text) => text.own.map((range) => text.spanOf(range)));
  }

  set spans(spans) {
    for (const span of spans) {
      const text = this.texts.find((each) => each.name === span.field);
      text?.mark(text.rangeOf(span));
    }
    this.#showList();
  }

  markSelection() {
    const chosen = this.texts.map((text) => [text, text.selected()]).filter(([, range]) => range);
    if (!chosen.length) return;
    for (const [text, range] of chosen) text.mark(range);
    getSelection().removeAllRanges();
    this.#changed();
  }

  /** Put the cursor on the first sentence of the output. */
  begin() {
    const filled = this.texts.filter((text) => text.value.trim());
    const text = filled.find((each) => each.name.startsWith("output")) ?? filled.at(-1);
    if (text) this.#point(text, unitFrom(text, 0, "sentence", 1), "sentence");
  }

  #anySelected() {
    return this.texts.some((text) => text.selected());
  }

  #cursorIsSelection() {
    return this.#cursor && String(this.#cursor.text.selected()) === String(this.#cursor.range);
  }

  #point(text, range, unit) {
    this.#cursor = { text, range, unit };
    text.element.focus({ preventScroll: true });
    text.select(range);
    const { top, bottom } = getSelection().getRangeAt(0).getBoundingClientRect();
    if (top < 0 || bottom > innerHeight - 48) scrollBy(0, top - innerHeight / 3);
  }

  #onKey(text, event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === " ") this.#toggle(text);
    else if (event.key in MOVES) this.#move(text, ...MOVES[event.key], event.shiftKey);
    else return;
    event.preventDefault();
  }

  #toggle(text) {
    const range = text.selected() ?? unitFrom(text, 0, "sentence", 1);
    if (!range) return;
    const around = text.own.find(([start, end]) => start <= range[0] && range[1] <= end);
    if (around) text.unmark(around);
    else text.mark(range);
    this.#point(text, range, this.#cursor?.unit ?? "sentence");
    this.#changed();
  }

  #move(text, unit, direction, extend) {
    const now = text.selected();
    // From a sentence, the first step by word goes to its first or last word.
    const narrowing = now && !extend && unit === "word" && this.#cursor?.unit === "sentence";
    const [start, end] = !now ? [text.value.length, 0] : narrowing ? now.toReversed() : now;
    const next = unitFrom(text, direction > 0 ? end : start, unit, direction);
    if (next) {
      const ends = extend && now ? [...now, ...next] : next;
      return this.#point(text, [Math.min(...ends), Math.max(...ends)], unit);
    }
    const filled = this.texts.filter((each) => each === text || each.value.trim());
    const other = filled[filled.indexOf(text) + direction];
    if (!other || extend) return;
    const edge = direction > 0 ? 0 : other.value.length;
    this.#point(other, unitFrom(other, edge, unit, direction), unit);
  }

  #changed() {
    this.#showList();
    this.onChange();
  }

  #showList() {
    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const row = (text, range) => {
      const quote = text.value.slice(...range);
      const remove = make("button", { type: "button", className: "ghost", textContent: "✕" });
      remove.setAttribute("aria-label", `Unmark ${quote.slice(0, 60)}`);
      remove.addEventListener("click", () => {
        text.unmark(range);
        this.#changed();
      });
      const entry = make("li");
      entry.append(make("small", { textContent: text.title }));
      entry.append(make("q", { textContent: quote, dir: "auto" }), remove);
      return entry;
    };
    this.list.replaceChildren(...this.texts.flatMap((t) => t.own.map((range) => row(t, range))));
  }
}
