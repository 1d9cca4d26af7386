// The part of D3 5 that the page uses. Debian has no types for it.

declare namespace d3 {
  interface Scale {
    (value: number): number;
    domain(): number[];
    domain(ends: number[]): Scale;
    range(ends: number[]): Scale;
    nice(count: number): Scale;
    clamp(isOn: boolean): Scale;
    invert(position: number): number;
  }
  interface Axis {
    ticks(count: number): Axis;
    tickSize(length: number): Axis;
    tickFormat(format: (value: number) => string): Axis;
  }
  interface Selection {
    append(tag: string): Selection;
    attr(name: string, value: string | number): Selection;
    call(axis: Axis): Selection;
    text(text: string): Selection;
  }
  interface Node<T> {
    data: T; value: number; depth: number; x0: number; x1: number;
    parent: Node<T> | null;
    children?: Node<T>[];
    ancestors(): Node<T>[];
    descendants(): Node<T>[];
    sum(own: (data: T) => number): Node<T>;
    sort(compare: (a: Node<T>, b: Node<T>) => number): Node<T>;
  }

  function axisBottom(scale: Scale): Axis;
  function axisLeft(scale: Scale): Axis;
  function hierarchy<T>(root: T, children: (data: T) => T[]): Node<T>;
  function partition<T>(): (root: Node<T>) => Node<T>;
  function scaleLinear(): Scale;
  function select(element: Element): Selection;
}
