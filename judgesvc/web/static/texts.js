// An item's texts, and the evidence painted on them.
// The browser counts UTF-16 units, and the ledger counts code points. Only this file converts.

export class Text {
  /** Ranges that the person has marked, as [start, end] in UTF-16 units, in order and apart. */
  own = [];

  constructor(element, theirSpans) {
    this.element = element;
    this.name = element.dataset.field;
    this.title = element.dataset.title;
    this.value = JSON.parse(element.dataset.text);
    this.theirs = theirSpans
      .filter((span) => span.field === this.name)
      .map((span) => [...this.rangeOf(span), span.voice]);
    this.paint();
  }

  rangeOf({ start, end }) {
    const points = Array.from(this.value);
    return [start, end].map((count) => points.slice(0, count).join("").length);
  }

  spanOf([from, to]) {
    const quote = this.value.slice(from, to);
    const start = Array.from(this.value.slice(0, from)).length;
    return { field: this.name, start, end: start + Array.from(quote).length, quote };
  }

  /** The range without white space at its ends, or null if nothing else is in it. */
  trimmed([from, to]) {
    const part = this.value.slice(from, to);
    const start = to - part.trimStart().length;
    return start < to ? [start, from + part.trimEnd().length] : null;
  }

  /** The part of the browser's selection that lies in this text, or null. */
  selected() {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(this.element)) return null;
    const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
    const offsetOf = (node, offset, outside) => {
      if (!this.element.contains(node)) return outside;
      const before = new Range();
      before.setStart(this.element, 0);
      before.setEnd(node, offset);
      return before.toString().length;
    };
    return this.trimmed([
      offsetOf(startContainer, startOffset, 0),
      offsetOf(endContainer, endOffset, this.value.length),
    ]);
  }

  select([from, to]) {
    getSelection().setBaseAndExtent(...this.#placeOf(from), ...this.#placeOf(to));
  }

  #placeOf(offset) {
    const nodes = document.createTreeWalker(this.element, NodeFilter.SHOW_TEXT);
    while (nodes.nextNode() && offset > nodes.currentNode.length) offset -= nodes.currentNode.length;
    return [nodes.currentNode, offset];
  }

  mark([from, to]) {
    const touching = this.own.filter(([start, end]) => start <= to && from <= end);
    const ends = [from, to, ...touching.flat()];
    this.own = this.own.filter((range) => !touching.includes(range));
    this.own.push([Math.min(...ends), Math.max(...ends)]);
    this.own.sort((a, b) => a[0] - b[0]);
    this.paint();
  }

  unmark(range) {
    this.own = this.own.filter((each) => each !== range);
    this.paint();
  }

  paint() {
    const ranges = [...this.theirs, ...this.own.map((range) => [...range, "own"])];
    const cuts = [...new Set([0, this.value.length, ...ranges.flatMap(([a, b]) => [a, b])])];
    cuts.sort((a, b) => a - b);
    const pieces = cuts.slice(1).map((to, n) => {
      const piece = this.value.slice(cuts[n], to);
      const over = ranges.filter(([start, end]) => start <= cuts[n] && to <= end);
      if (!over.length) return piece;
      const mark = document.createElement("mark");
      mark.classList.add(...over.map(([, , voice]) => `voice-${voice}`));
      mark.textContent = piece;
      return mark;
    });
    this.element.replaceChildren(...pieces);
  }
}

/** Fill in the texts under `scope`, with the evidence that is quoted there. */
export function readTexts(scope) {
  const spans = [...scope.querySelectorAll("[data-span]")].map((e) => JSON.parse(e.dataset.span));
  return [...scope.querySelectorAll("[data-text]")].map((element) => new Text(element, spans));
}
