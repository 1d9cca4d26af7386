// The part of D3 5 that the page uses. Debian has no types for it.

declare namespace d3 {
  interface Scale {
    (value: number): number;
    domain(ends: number[]): Scale;
    range(ends: number[]): Scale;
    nice(): Scale;
  }
  interface Axis {
    ticks(count: number): Axis;
    tickFormat(format: (value: number) => string): Axis;
  }
  interface Selection {
    append(tag: string): Selection;
    attr(name: string, value: string | number): Selection;
    call(axis: Axis): Selection;
    text(text: string): Selection;
  }
  interface Line<T> {
    (points: T[]): string;
    x(of: (point: T) => number): Line<T>;
    y(of: (point: T) => number): Line<T>;
  }
  interface Node<T> {
    data: T; value: number; depth: number; x0: number; x1: number;
    children?: Node<T>[];
    ancestors(): Node<T>[];
    sum(own: (data: T) => number): Node<T>;
    sort(compare: (a: Node<T>, b: Node<T>) => number): Node<T>;
  }

  const schemeTableau10: string[];
  function axisBottom(scale: Scale): Axis;
  function axisLeft(scale: Scale): Axis;
  function hierarchy<T>(root: T, children: (data: T) => T[]): Node<T>;
  function line<T>(): Line<T>;
  function partition<T>(): (root: Node<T>) => Node<T>;
  function scaleLinear(): Scale;
  function select(element: Element): Selection;
}
